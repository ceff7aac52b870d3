"""Advice on a position, and the review of a game.

Every legal move is played out by the policy on the same deals of the hidden cards, with touching cards tried as one
move. `verdict.py` picks the move from those play-outs and the policy's odds, and `reasons.py` says why it is good.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from spades_agents.advice.bluffs import likeliest_number, play_out_without_bluffs
from spades_agents.advice.reasons import reason_for
from spades_agents.advice.verdict import Verdict, judge_moves, preferences_for
from spades_agents.base import MAX_DEALS, bot_under
from spades_agents.bots.exclusion import NO_STAND_IN, stand_ins
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import borrowed, policy_of
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.spelling import split_name
from spades_agents.policy.conventions import conventional_moves
from spades_agents.policy.networks import softmax
from spades_agents.scripted.evaluation import evaluate_seat
from spades_agents.search.playouts import Playouts, play_out, representatives
from spades_agents.search.sampler import holder_odds
from spades_env import Game, GameRecord, Rules, __version__
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.core.start import check_hands
from spades_env.core.state import take_games
from spades_env.errors import SpadesError, as_integer, brief, flag, instance, whole_number
from spades_env.jit.rng import new_streams, seed_sequence
from spades_env.position import read_decision
from spades_env.records.players import Players, seated_games
from spades_env.views.canonical.choices import HIGHEST

ADVICE_DEALS = 256
REMATCH_DEALS = 1024
REVIEW_DEALS = 96


@dataclass(frozen=True)
class Move:
    """One legal move, as the advice values it.

    Attributes:
        name: Its name, such as `"bid-3"` or `"QS"`.
        action: Its number.
        probability: The policy's own odds of it, before any play-out. Touching cards share theirs equally.
        win_chance: The team's mean chance of winning the game after its play-outs. It is never above the advised
            move's: moves that were ahead only by luck share one figure with that.
        margin: The mean points in this hand over the other teams, with each bag charged its share of the penalty.
        as_good: Whether it is the advised move, or the play-outs cannot tell it from that.
        plays_as: Of this card and those that touch it, the one that the adviser would play.
        preference: How strongly the advice leans to it. These add up to 1, and the advised move has the most.
            Touching cards count as one move, with the best of the policy's scores for them. The one that would be
            played gets that move's preference, and the others get 0.
    """

    name: str
    action: int
    probability: float
    win_chance: float
    margin: float
    as_good: bool = False
    plays_as: str = ""
    preference: float = 0.0


@dataclass(frozen=True)
class Advice:
    """The result of `advise`.

    Attributes:
        best: The name of the advised move.
        moves: Every legal move that is not excluded: the advised one, and then the rest in order of preference.
        tricks: The tricks that the hand was worth as dealt. It is None before the hand has been seen.
        safe_nil: Whether the hand was safe for nil as dealt. It is None before the hand has been seen.
        deals: On how many deals each move was tried.
        adviser: The name of the policy whose probabilities these are.
        summary: What to make of the numbers, in a sentence or two.
        seed: The seed of the deals.
        bots: The adviser's `identity`, under its name.
        version: The version of this package.
        reason: Why the advised move is good, in a line that can be shown to a player.
    """

    best: str
    moves: list[Move]
    tricks: float | None
    safe_nil: bool | None
    deals: int
    adviser: str
    summary: str
    seed: int | None
    bots: dict[str, dict[str, Any]]
    version: str = __version__
    reason: str = ""

    @property
    def move(self) -> str:
        """The same as `best`, under the name that `spades bot` and the web package give it."""
        return self.best

    @property
    def win_chance(self) -> float:
        """The team's chance of winning the game after the advised move."""
        return self.moves[0].win_chance


@dataclass(frozen=True)
class Mistake:
    """A recorded decision that was worse than the advice.

    Attributes:
        hand: The number of the hand in the game, from 1.
        move: The number of the move in the hand, from 1.
        seat: The seat that made it.
        played: The name of the move that was made.
        best: The name of the advised move.
        chance_lost: How much lower the chance of winning the game was for it.
        points_lost: How much lower the hand's margin was for it.
        player: The name that the record gives the seat, or None.
        game: The number of the game in its file, from 1. In the review of one record it is 1.
    """

    hand: int
    move: int
    seat: int
    played: str
    best: str
    chance_lost: float
    points_lost: float
    player: str | None = None
    game: int = 1


def adviser(bot: Any, rules: Rules) -> NeuralBot:
    """The bot's policy at full skill. It takes that policy's name, so that no advice seems to be `expert`'s."""
    loaded = policy_of(bot, rules)
    if isinstance(loaded, ExpertBot):
        name = loaded.searches_over
    elif loaded.skill < 1 or loaded.temperature > 0:
        name, _ = split_name(loaded.name)
    else:
        name = loaded.name
    return NeuralBot(name, loaded.policy)


def hand_worth(game: Game, seat: int) -> tuple[float, bool]:
    """The tricks that the seat's hand was worth as dealt, and whether it was safe for nil."""
    names = game.rules.action_names
    dealt_hands = [[names[card] for card in hand] for hand in game.dealt()]
    as_dealt = game.copy()
    as_dealt.set_hands(check_hands(game.rules, dealt_hands))
    return evaluate_seat(as_dealt.packed, seat)


def _decision(game: Game) -> tuple[int, np.ndarray, np.ndarray]:
    """The seat to act, its information state, and its legal actions."""
    seat = instance("game", game, Game).turn
    if seat is None:
        raise SpadesError("the hand is over, so there is no move to make")
    return seat, infostates_of(game.packed, [0]), np.array(game.legal_actions())


def playouts(game: Game, bot: Any = "hard-scripted", deals: int = 1000, seed: int | None = 0) -> Playouts:
    """Tries every legal move on the same deals of the cards that the seat to act cannot see.

    Args:
        game: The position, which is left as it is.
        bot: The bot that plays every seat to the end of the hand: a name, a `Bot` or any object with `act`.
        deals: How many deals to sample. Each fits the cards that have been played, and all are equally likely.
        seed: For the deals, and for a bot that is given by name. None draws one.

    Returns:
        The legal `actions`, and their `margin` and `win_chance` for the team that moves, each of shape
        (actions, deals).
    """
    _, infostate, legal = _decision(game)
    deals = whole_number("deals", deals, 1, MAX_DEALS)
    deal_seed, bot_seed = seed_sequence(seed).generate_state(2)
    with borrowed(bot, game.rules, int(bot_seed)) as player:
        return play_out(player, infostate, legal, deals, EVEN_ODDS, new_streams(deal_seed))


def _as_played(coach: NeuralBot, infostate: np.ndarray, legal: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each legal action, which of its touching cards the coach would play. `scores` are the legal actions'."""
    if coach.policy.card_conventions:
        return conventional_moves(take_games(infostate, [0] * len(legal)), legal)
    highest_touching = representatives(infostate, legal.tolist(), HIGHEST)
    touches = highest_touching[:, None] == highest_touching
    best_touching = np.where(touches, scores, -np.inf).argmax(axis=1)
    return np.asarray(legal[best_touching])


def _summary(coach: NeuralBot, advises_its_favourite: bool) -> str:
    if advises_its_favourite:
        return f"This is what {coach.name} would play, and trying the other moves found none clearly better."
    return f"At first sight {coach.name} would play otherwise, but trying each move showed this one to be better."


def _read_position(position: Any, bot: Any) -> tuple[Game, list[int], NeuralBot]:
    """The game, the actions that may be advised, and the adviser. A request is read as `bot.move` reads it."""
    if isinstance(position, Game):
        return position, position.legal_actions(), adviser(bot, position.rules)
    if not isinstance(position, Mapping):
        raise SpadesError(f"game must be a Game or a request, not {brief(position)}")
    if not isinstance(bot, NeuralBot | ExpertBot):
        game, allowed = read_decision(position, Rules())
        return game, allowed, adviser(bot, game.rules)
    game, allowed = read_decision(position, bot.rules)
    return game, allowed, adviser(bot_under(bot, game.rules), game.rules)


class _Choices(NamedTuple):
    """The different things that the seat may do. Touching cards are one choice.

    Attributes:
        actions: The action that is played for each choice.
        index_of: The choice of each allowed action.
        chances: The policy's odds of each choice, by the best of its cards.
        card_shares: The policy's odds of each choice by all of its cards, divided among those that are allowed.
    """

    actions: np.ndarray
    index_of: dict[int, int]
    chances: np.ndarray
    card_shares: np.ndarray


def _choices(coach: NeuralBot, game: Game, infostate: np.ndarray, allowed: list[int]) -> _Choices:
    played_for = stand_ins(game, allowed)
    ranked = np.flatnonzero(played_for != NO_STAND_IN)
    scores = coach.scores(infostate, excluded=played_for == NO_STAND_IN)[0, ranked].astype(float)
    played_as = played_for[_as_played(coach, infostate, ranked, scores)]
    actions, choice_of_ranked = np.unique(played_as, return_inverse=True)
    choice_of = dict(zip(ranked.tolist(), choice_of_ranked.tolist(), strict=True))
    index_of = {action: choice_of[action] for action in allowed}

    # The raw view scores each of some touching cards, where the canonical view scores one for them all.
    chances = softmax(np.array([scores[played_as == action].max() for action in actions]))
    probabilities = np.bincount(choice_of_ranked, weights=softmax(scores))
    allowed_cards = np.bincount(list(index_of.values()))
    return _Choices(actions, index_of, chances, probabilities / allowed_cards)


def _moves(rules: Rules, choices: _Choices, verdict: Verdict) -> list[Move]:
    """Every allowed move, with the advised one first and the rest in order of preference."""
    preferences = preferences_for(choices.chances, verdict.best)
    moves = [
        Move(
            name=rules.action_names[action],
            action=action,
            probability=float(choices.card_shares[choice]),
            win_chance=float(verdict.win_chances[choice]),
            margin=float(verdict.margins[choice]),
            as_good=bool(verdict.as_good[choice]),
            plays_as=rules.action_names[choices.actions[choice]],
            preference=float(preferences[choice]) if action == choices.actions[choice] else 0.0,
        )
        for action, choice in choices.index_of.items()
    ]
    advised = choices.actions[verdict.best]
    return sorted(moves, key=lambda move: (move.action != advised, -move.preference, -move.probability))


def advise(game: Game | Mapping[str, Any], bot: Any = "hard", deals: int | None = None, seed: int | None = 0) -> Advice:
    """Values every legal move of the seat to act, from what that seat knows alone.

    Args:
        game: The position, which is left as it is: a `Game`, or a request as `bot.move` takes. The moves in a request's
            `exclude` are left out. If it names no rules, they are those of a loaded bot, and otherwise `standard`.
        bot: The policy that advises, as a name or a bot. It is used at its best, whatever its skill and temperature.
        deals: On how many deals of the hidden cards each move is tried. By default that is 256, and a close call
            between a few moves is tried again on 1,024.
        seed: For those deals. None draws one.

    Returns:
        The advised move, the reason for it, and the value of every move.
    """
    game, allowed, coach = _read_position(game, bot)
    seat, infostate, _ = _decision(game)
    may_rematch = deals is None
    deals = ADVICE_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    streams = new_streams(seed)

    choices = _choices(coach, game, infostate, allowed)
    odds = holder_odds(coach.policy, infostate)
    usual_tricks = likeliest_number(game.rules, choices.actions, choices.chances)
    play = functools.partial(
        play_out_without_bluffs,
        coach.without_search(),
        infostate,
        odds=odds,
        streams=streams,
        usual_tricks=usual_tricks,
    )
    play_again = functools.partial(play, deals=REMATCH_DEALS) if may_rematch else None
    results = play(choices.actions, choices.chances, deals)
    verdict = judge_moves(game.rules, infostate, results, choices.chances, play_again)

    moves = _moves(game.rules, choices, verdict)
    tricks, safe_nil = hand_worth(game, seat) if game.seen[seat] else (None, None)
    return Advice(
        best=moves[0].name,
        moves=moves,
        tricks=tricks,
        safe_nil=safe_nil,
        deals=deals,
        adviser=coach.name,
        summary=_summary(coach, advises_its_favourite=verdict.best == int(choices.chances.argmax())),
        seed=as_integer(seed),
        bots={coach.name: coach.identity()},
        reason=reason_for(game, moves[0].action, allowed),
    )


def review(
    record: GameRecord, bot: Any = "hard", deals: int | None = None, progress: bool = False, players: Players = None
) -> list[Mistake]:
    """Finds the decisions of a recorded game that were worse than the advice. Each is judged on what its seat knew.

    Args:
        record: The game.
        bot: The policy that advises, as for `advise`.
        deals: On how many deals each move of each decision is tried. The default is 96.
        progress: Whether to show a progress bar at a terminal.
        players: A name, or a list of names. Only their decisions are judged. By default every seat's are.

    Returns:
        The mistakes, with those that lost the most chance of winning first.
    """
    coach = adviser(bot, instance("record", record, GameRecord).rules)
    (seated,) = seated_games([record], players, "the game")
    deals = REVIEW_DEALS if deals is None else deals
    hide_bar = None if flag("progress", progress) else True  # With None, tqdm shows it only at a terminal.
    total = sum(len(hand.moves) for hand in record.hands)
    mistakes = []
    for game, hand_number, move_number, action in tqdm(record.decisions(), total=total, disable=hide_bar, leave=False):
        if game.turn not in seated.seats or len(game.legal_actions()) <= 1:
            continue
        moves = advise(game, coach, deals).moves
        best = moves[0]
        played = next(move for move in moves if move.action == action)
        if best.win_chance > played.win_chance and not played.as_good:
            mistake = Mistake(
                hand=hand_number,
                move=move_number,
                seat=game.turn or 0,
                played=played.name,
                best=best.name,
                chance_lost=best.win_chance - played.win_chance,
                points_lost=best.margin - played.margin,
                player=record.players[game.turn or 0] if record.players else None,
            )
            mistakes.append(mistake)
    return sorted(mistakes, key=lambda mistake: -mistake.chance_lost)
