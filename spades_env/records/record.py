"""Recorded games, and replaying them through the engine. `file` reads and writes them."""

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
from spades_env.views.view import get_view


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
        """The hand that lies on the game's table."""
        names = game.rules.action_names
        hands, moves = (
            [[names[card] for card in hand] for hand in game.dealt()],
            [names[move] for _, move in game.moves],
        )
        standing = (game.scores, game.bags) if game.turn is None else (None, None)
        return cls(game.dealer, hands, moves, *standing)


class Transition(NamedTuple):
    """A decision, and all that its seat was paid from then until its next one."""

    observation: np.ndarray
    mask: np.ndarray
    action: int
    reward: float


@dataclass
class GameRecord:
    """A game from its starting scores and bags. It need not be finished."""

    rules: Rules
    scores: list[int]
    bags: list[int]
    hands: list[HandRecord] = field(default_factory=list)
    players: list[str] | None = None
    single_hand: bool = False

    def positions(self) -> Iterator[tuple[Game, int | None]]:
        """Each position with the action taken there; None follows the last move of each hand.

        Every move is checked. The same Game is yielded each time: `copy()` one to keep it.
        """
        game = None
        for hand in self.hands:
            game = self.open(hand, game)
            yield from play_hand(game, hand)

    def decisions(self) -> Iterator[tuple[Game, int, int, int]]:
        """(position, hand, move, action) for each move, counting hands and their moves from 1."""
        hand = move = 1
        for game, action in self.positions():
            if action is not None:
                yield game, hand, move, action
            hand, move = (hand + 1, 1) if action is None else (hand, move + 1)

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
        """Every decision in order of play, or those of one seat."""
        shown = get_view(view, self.rules)
        seat = None if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        episode = pack_episode("hand" if self.single_hand else "game", reward, 1)
        decisions: list[tuple[int, Transition]] = []
        latest: dict[int, int] = {}
        paid = np.empty(self.rules.players)
        for game, action in self.positions():
            if game.turn is not None and action is not None:
                seen = shown.observe(game.packed)
                chosen = int(shown.from_raw(game.packed, seen, np.array([action]))[0])
                latest[game.turn] = len(decisions)
                decisions.append((game.turn, Transition(seen.observation[0], seen.action_mask[0], chosen, 0.0)))
            elif action is None:
                if game.turn is None:
                    settle(game.packed, episode, paid)
                    for actor, index in latest.items():
                        decisions[index] = actor, decisions[index][1]._replace(reward=float(paid[actor]))
                yield from (decision for actor, decision in decisions if seat in (None, actor))
                decisions.clear()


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


def with_looks(game: Game, moves: list[str]) -> list[str]:
    """The moves of a hand just dealt, with the `look` that an ordinary bid implies."""
    rules, face_down = game.rules, [seat for seat in game.rules.bidders(game.dealer) if not game.seen[seat]]
    blind = [move.startswith("blind") for move in moves[: rules.players]]
    if rules.blind_timing == "first" and "look" not in moves and not all(blind[: len(face_down)]):
        # Such a log has the bids from the opener round, though the blind ones were made first.
        bids = dict(zip(rules.bidders(game.dealer), moves, strict=False))
        choices = [bids.pop(seat) if bids.get(seat, "").startswith("blind") else "look" for seat in face_down]
        return [*choices, *bids.values(), *moves[rules.players :]]
    trial, left, opening = game.copy(), list(moves), []
    with suppress(IllegalActionError):  # Playing the hand names the move that is wrong.
        while left and not all(trial.seen):
            implied = trial.phase == "blind" and not left[0].startswith(("look", "blind"))
            opening.append("look" if implied else left.pop(0))
            trial.step(opening[-1])
    return opening + left
