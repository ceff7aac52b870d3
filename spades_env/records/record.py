"""Recorded games, and replaying them through the engine. The module `file` reads and writes them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spades_env.core.episode import pack_episode, settle
from spades_env.core.rules import Rules
from spades_env.core.start import check_bags, check_hands, check_not_over
from spades_env.errors import IllegalActionError, SpadesError, whole_number
from spades_env.game import Game
from spades_env.views.view import View, get_view


@dataclass
class HandRecord:
    """One deal and its moves, by name. The scores and bags are those after it, or None if it is unfinished."""

    dealer: int
    hands: list[list[str]]
    moves: list[str]
    scores: list[int] | None = None
    bags: list[int] | None = None

    @classmethod
    def of(cls, game: Game) -> "HandRecord":
        """Records the hand that lies on the game's table."""
        names = game.rules.action_names
        hands = [[names[card] for card in hand] for hand in game.dealt()]
        moves = [names[move] for _, move in game.moves]
        if game.turn is not None:
            return cls(game.dealer, hands, moves)
        return cls(game.dealer, hands, moves, game.scores, game.bags)


class Transition(NamedTuple):
    """A decision, and all that its seat was paid from then until its next one."""

    observation: np.ndarray
    mask: np.ndarray
    action: int
    reward: float


@dataclass
class GameRecord:
    """A recorded game, as `env.record()` and `read_records` give it. It need not be finished.

    Attributes:
        rules: The rules that it was played under.
        scores: Each team's score at the start.
        bags: Each team's bags at the start.
        hands: Each hand's `dealer`, `hands` and `moves`, and the `scores` and `bags` after it.
        players: A name for each seat, which may be empty, or None.
        single_hand: Whether the episode was one hand, and not a whole game.
    """

    rules: Rules
    scores: list[int]
    bags: list[int]
    hands: list[HandRecord] = field(default_factory=list)
    players: list[str] | None = None
    single_hand: bool = False

    def positions(self) -> Iterator[tuple[Game, int | None]]:
        """Yields each position with the action taken there. After a hand's last move, the action is None.

        Every move is checked. The same Game is yielded each time: `copy()` one to keep it.
        """
        game = None
        for hand in self.hands:
            game = self.open(hand, game)
            yield from play_hand(game, hand)

    def decisions(self) -> Iterator[tuple[Game, int, int, int]]:
        """Yields (position, hand, move, action) for each move, counting hands and their moves from 1."""
        hand = 1
        move = 1
        for game, action in self.positions():
            if action is None:
                hand += 1
                move = 1
            else:
                yield game, hand, move, action
                move += 1

    def open(self, hand: HandRecord, game: Game | None) -> Game:
        """Deals a recorded hand, after the one that `game` has finished if it is not the first."""
        if game is None:
            return Game(self.rules, 0, hands=hand.hands, dealer=hand.dealer, scores=self.scores, bags=self.bags)
        if game.turn is not None:
            raise SpadesError("a hand follows an unfinished one")
        if self.single_hand:
            raise SpadesError("a second hand follows, and 'episode' says that there is one")
        if game.winner is not None:
            check_not_over(self.rules, game.scores, game.hands_left)
            raise SpadesError("a hand follows the end of the game, which a tie-break or a double nil decided")
        dealt = check_hands(self.rules, hand.hands)
        game.next_hand()
        if hand.dealer != game.dealer:
            raise SpadesError(f"the deal passes to seat {game.dealer}, not seat {hand.dealer}")
        game.set_hands(dealt)
        return game

    def transitions(self, reward: str = "margin", seat: int | None = None, view: str = "raw") -> Iterator[Transition]:
        """Yields the observation, mask, action and reward of each decision, in order of play.

        Args:
            reward: What a hand pays: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
            seat: The one seat whose decisions are wanted, or None for all.
            view: How observations and actions are laid out.
        """
        layout = get_view(view, self.rules)
        if seat is not None:
            seat = whole_number("seat", seat, 0, self.rules.players - 1)
        episode = pack_episode("hand" if self.single_hand else "game", reward, 1)
        rewards = np.empty(self.rules.players)
        # A hand's decisions are held back until it ends, and each seat's latest is then given its reward.
        decisions: list[tuple[int, Transition]] = []
        latest_decision: dict[int, int] = {}
        for game, action in self.positions():
            if game.turn is not None and action is not None:
                latest_decision[game.turn] = len(decisions)
                decisions.append((game.turn, _unpaid_transition(layout, game, action)))
                continue
            if game.turn is None:
                settle(game.packed, episode, rewards)
                for actor, index in latest_decision.items():
                    _, transition = decisions[index]
                    decisions[index] = actor, transition._replace(reward=float(rewards[actor]))
            for actor, transition in decisions:
                if seat is None or actor == seat:
                    yield transition
            decisions.clear()


def _unpaid_transition(view: View, game: Game, raw_action: int) -> Transition:
    encoded = view.observe(game.packed)
    action = int(view.from_raw(game.packed, encoded, np.array([raw_action]))[0])
    return Transition(encoded.observation[0], encoded.action_mask[0], action, 0.0)


def play_hand(game: Game, hand: HandRecord) -> Iterator[tuple[Game, int | None]]:
    """Makes a recorded hand's moves, checking each and then the score."""
    for number, move in enumerate(hand.moves, 1):
        action = game.rules.parse_action(move)
        if action not in game.legal_actions():
            raise SpadesError(f"move {number}: {game.refusal(action)}")
        yield game, action
        game.step(action)
    if game.turn is not None and (hand.scores is not None or hand.bags is not None):
        raise SpadesError(f"the hand has a score, but its moves stop after {len(hand.moves)}")
    if hand.scores not in (None, game.scores):
        raise SpadesError(f"the moves give scores {game.scores}, not those recorded")
    if hand.bags is not None and check_bags(game.rules, 1, hand.bags)[0].tolist() != game.bags:
        raise SpadesError(f"the moves give bags {game.bags}, not those recorded")
    yield game, None


def _blind_choices_first(game: Game, moves: list[str], face_down_seats: list[int]) -> list[str]:
    """Reorders a log that has the bids from the opener round, though the blind ones were made first."""
    bids = dict(zip(game.rules.bidders(game.dealer), moves, strict=False))
    blind_choices = []
    for seat in face_down_seats:
        if bids.get(seat, "").startswith("blind"):
            blind_choices.append(bids.pop(seat))
        else:
            blind_choices.append("look")
    return [*blind_choices, *bids.values(), *moves[game.rules.players :]]


def with_looks(game: Game, moves: list[str]) -> list[str]:
    """Returns the moves of a hand that has just been dealt, with the `look` that an ordinary bid implies."""
    rules = game.rules
    if rules.blind_timing == "first" and "look" not in moves:
        face_down_seats = [seat for seat in rules.bidders(game.dealer) if not game.seen[seat]]
        all_bid_blind = all(move.startswith("blind") for move in moves[: len(face_down_seats)])
        if not all_bid_blind:
            return _blind_choices_first(game, moves, face_down_seats)

    trial = game.copy()
    opening = []
    later_moves = list(moves)
    with suppress(IllegalActionError):  # Playing the hand names the move that is wrong.
        while later_moves and not all(trial.seen):
            look_is_implied = trial.phase == "blind" and not later_moves[0].startswith(("look", "blind"))
            move = "look" if look_is_implied else later_moves.pop(0)
            opening.append(move)
            trial.step(move)
    return opening + later_moves
