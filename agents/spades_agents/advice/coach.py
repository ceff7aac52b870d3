"""Advice on a position, and the review of a game.

Every legal move is played out by the policy on the same deals of the hidden cards, with touching cards tried as one
move. The advice is the policy's favourite, unless the play-outs show another move to be clearly better.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from spades_agents.advice.reasons import reason_for
from spades_agents.base import MAX_DEALS
from spades_agents.bots.evidence import judge_moves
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
from spades_env.errors import SpadesError, as_integer, flag, instance, whole_number
from spades_env.jit.rng import new_streams, seed_sequence
from spades_env.records.players import Players, seated_games
from spades_env.views.canonical.choices import HIGHEST

ADVICE_DEALS = 256
REVIEW_DEALS = 96


@dataclass(frozen=True)
class Move:
    """One legal move, as the advice values it.

    Attributes:
        name: Its name, such as `"bid-3"` or `"QS"`.
        action: Its number.
        probability: The policy's preference for it. Touching cards share theirs equally.
        win_chance: The team's mean chance of winning the game after its play-outs.
        margin: The mean points in this hand over the other teams, with each bag charged its share of the penalty.
        as_good: Whether it is the advised move, or the play-outs cannot tell it from that.
        plays_as: Of this card and those that touch it, the one that the adviser would play.
    """

    name: str
    action: int
    probability: float
    win_chance: float
    margin: float
    as_good: bool = False
    plays_as: str = ""


@dataclass(frozen=True)
class Advice:
    """The result of `advise`.

    Attributes:
        best: The name of the advised move.
        moves: Every legal move: the advised one, and then the rest with the policy's favourites first.
        tricks: The tricks that the hand was worth as dealt. It is None before the hand has been seen.
        safe_nil: Whether the hand was safe for nil as dealt. It is None before the hand has been seen.
        deals: On how many deals each move was tried.
        adviser: The name of the policy whose probabilities these are.
        summary: What to make of the numbers, in a sentence or two.
        seed: The seed of the deals.
        bots: The adviser's `identity`, under its name.
        version: The version of this package.
        reason: What the advised move does, in a line.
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
    """The bot's policy at its best, named for that: the numbers are not those of `expert`, or of a lower skill."""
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
    return f"{coach.name} would play otherwise, but trying each move showed this one to be clearly better."


def advise(game: Game, bot: Any = "hard", deals: int | None = None, seed: int | None = 0) -> Advice:
    """Values every legal move of the seat to act, from what that seat knows alone.

    Args:
        game: The position, which is left as it is.
        bot: The policy that advises, as a name or a bot. It is used at its best, whatever its skill and temperature.
        deals: On how many deals of the hidden cards each move is tried. The default is 256.
        seed: For those deals. None draws one.

    Returns:
        The advised move, the reason for it, and the value of every move.
    """
    seat, infostate, legal = _decision(game)
    deals = ADVICE_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    coach = adviser(bot, game.rules)
    streams = new_streams(seed)

    # Touching cards are one choice. The raw view scores each of them, so a choice is ranked by the best of its cards,
    # and its preference is that of them all.
    scores = coach.scores(infostate)[0, legal].astype(float)
    played_as = _as_played(coach, infostate, legal, scores)
    choices, choice_of_legal, cards_in_choice = np.unique(played_as, return_inverse=True, return_counts=True)
    chances = softmax(np.array([scores[played_as == choice].max() for choice in choices]))
    preferences = np.bincount(choice_of_legal, weights=softmax(scores))

    odds = holder_odds(coach.policy, infostate)
    results = play_out(coach.without_search(), infostate, choices, deals, odds, streams)
    best_choice, as_good = judge_moves(coach.policy, infostate, results, chances)
    best_action = int(choices[best_choice])

    names = game.rules.action_names
    win_chances = results.win_chance.mean(axis=1)
    margins = results.margin.mean(axis=1)
    choice_of = dict(zip(legal.tolist(), choice_of_legal, strict=True))
    moves = [
        Move(
            name=names[action],
            action=action,
            probability=float(preferences[choice] / cards_in_choice[choice]),
            win_chance=float(win_chances[choice]),
            margin=float(margins[choice]),
            as_good=bool(as_good[choice]),
            plays_as=names[choices[choice]],
        )
        for action, choice in choice_of.items()
    ]
    moves.sort(key=lambda move: (move.action != best_action, -chances[choice_of[move.action]]))
    tricks, safe_nil = hand_worth(game, seat) if game.seen[seat] else (None, None)
    return Advice(
        best=names[best_action],
        moves=moves,
        tricks=tricks,
        safe_nil=safe_nil,
        deals=deals,
        adviser=coach.name,
        summary=_summary(coach, advises_its_favourite=best_choice == int(chances.argmax())),
        seed=as_integer(seed),
        bots={coach.name: coach.identity()},
        reason=reason_for(game, best_action),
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
