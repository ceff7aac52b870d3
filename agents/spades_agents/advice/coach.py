"""Advice on a position, and the review of a game."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from spades_agents.advice.reasons import reason_for
from spades_agents.base import MAX_DEALS
from spades_agents.bots.expert import ExpertBot, judge_moves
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
from spades_env.views.canonical.choices import HIGHEST

ADVICE_DEALS = 256
REVIEW_DEALS = 96


@dataclass(frozen=True)
class Move:
    name: str
    action: int
    probability: float
    """The policy's. Touching cards share theirs equally."""
    win_chance: float
    margin: float
    """Points in this hand over the other teams, with each bag charged its share of the penalty."""
    as_good: bool = False
    """It is the advised move, or the play-outs cannot tell it from that."""
    plays_as: str = ""
    """The card of its run of touching cards that the adviser would play."""


@dataclass(frozen=True)
class Advice:
    best: str
    moves: list[Move]
    """Every legal move: the advised one, and then the rest, the policy's favourites first."""
    tricks: float | None
    """The evaluation of the hand as dealt; None before it has been seen."""
    safe_nil: bool | None
    deals: int
    adviser: str
    """Whose probabilities they are."""
    summary: str
    """What to make of the numbers, in a sentence or two."""
    seed: int | None
    bots: dict[str, dict[str, Any]]
    version: str = __version__
    reason: str = ""
    """What the advised move does, in a line."""


@dataclass(frozen=True)
class Mistake:
    hand: int
    move: int
    seat: int
    played: str
    best: str
    chance_lost: float
    points_lost: float


def adviser(bot: Any, rules: Rules) -> NeuralBot:
    """The bot's policy at its best, named for that: the numbers are not those of `expert`, or of a lower skill."""
    loaded = policy_of(bot, rules)
    if isinstance(loaded, ExpertBot):
        return NeuralBot(loaded.searches_over, loaded.policy)
    weakened = loaded.skill < 1 or loaded.temperature > 0
    return NeuralBot(split_name(loaded.name)[0] if weakened else loaded.name, loaded.policy)


def hand_worth(game: Game, seat: int) -> tuple[float, bool]:
    """The tricks that the seat's hand was worth as dealt, and whether it was safe for nil."""
    dealt, names = game.copy(), game.rules.action_names
    dealt.set_hands(check_hands(game.rules, [[names[card] for card in hand] for hand in game.dealt()]))
    return evaluate_seat(dealt.packed, seat)


def _decision(game: Game) -> tuple[int, np.ndarray, np.ndarray]:
    """The seat to act, all that it knows, and its legal actions."""
    if (seat := instance("game", game, Game).turn) is None:
        raise SpadesError("the hand is over, so there is no move to make")
    return seat, infostates_of(game.packed, [0]), np.array(game.legal_actions())


def playouts(game: Game, bot: Any = "hard-scripted", deals: int = 1000, seed: int | None = 0) -> Playouts:
    """Tries every legal move on the same deals of the cards that the mover cannot see, with `bot` playing on."""
    _, infostate, legal = _decision(game)
    deals, (deal_seed, bot_seed) = whole_number("deals", deals, 1, MAX_DEALS), seed_sequence(seed).generate_state(2)
    with borrowed(bot, game.rules, int(bot_seed)) as player:
        return play_out(player, infostate, legal, deals, EVEN_ODDS, new_streams(deal_seed))


def _as_played(coach: NeuralBot, infostate: np.ndarray, legal: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each legal action, the card of its run that the coach would play. `scores` are those of the legal actions."""
    if coach.policy.card_conventions:
        return conventional_moves(take_games(infostate, [0] * len(legal)), legal)
    runs = representatives(infostate, legal.tolist(), HIGHEST)
    same_run = runs[:, None] == runs
    return np.asarray(legal[np.where(same_run, scores, -np.inf).argmax(axis=1)])


def advise(game: Game, bot: Any = "hard", deals: int | None = None, seed: int | None = 0) -> Advice:
    """Values every legal move of the seat to act, from what that seat knows alone."""
    seat, infostate, legal = _decision(game)
    deals = ADVICE_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    coach, streams = adviser(bot, game.rules), new_streams(seed)
    scores = coach.scores(infostate)[0, legal].astype(float)
    tried = _as_played(coach, infostate, legal, scores)
    choices, choice_of, sharing = np.unique(tried, return_inverse=True, return_counts=True)
    # The raw view scores each card of a run. The run ranks by its best card, and its preference is that of them all.
    chances = softmax(np.array([scores[tried == choice].max() for choice in choices]))
    preferences = np.bincount(choice_of, weights=softmax(scores))
    results = play_out(coach.without_search(), infostate, choices, deals, holder_odds(coach.policy, infostate), streams)
    best, as_good = judge_moves(coach.policy, infostate, results, chances)
    values = np.stack([preferences / sharing, results.win_chance.mean(axis=1), results.margin.mean(axis=1)], axis=1)
    names = game.rules.action_names
    moves = [
        Move(names[action], action, share, chance, margin, bool(as_good[i]), names[choices[i]])
        for action, i, (share, chance, margin) in zip(
            legal.tolist(), choice_of, values[choice_of].tolist(), strict=True
        )
    ]
    rank = dict(zip(legal.tolist(), chances[choice_of], strict=True))
    moves.sort(key=lambda move: (move.action != choices[best], -rank[move.action]))
    summary = (
        f"This is what {coach.name} would play, and trying the other moves found none clearly better."
        if best == chances.argmax()
        else f"{coach.name} would play otherwise, but trying each move showed this one to be clearly better."
    )
    tricks, safe_nil = hand_worth(game, seat) if game.seen[seat] else (None, None)
    return Advice(
        names[choices[best]],
        moves,
        tricks,
        safe_nil,
        deals,
        coach.name,
        summary,
        as_integer(seed),
        {coach.name: coach.identity()},
        reason=reason_for(game, int(choices[best])),
    )


def review(record: GameRecord, bot: Any = "hard", deals: int | None = None, progress: bool = False) -> list[Mistake]:
    """The decisions that were worse than the advice, costliest first, each judged on what its seat knew."""
    policy = adviser(bot, instance("record", record, GameRecord).rules)
    mistakes = []
    total = sum(len(hand.moves) for hand in record.hands)
    for game, hand, move, action in tqdm(
        record.decisions(), total=total, disable=None if flag("progress", progress) else True, leave=False
    ):
        if len(game.legal_actions()) > 1:
            moves = advise(game, policy, REVIEW_DEALS if deals is None else deals).moves
            best, played = moves[0], next(option for option in moves if option.action == action)
            if best.win_chance > played.win_chance and not played.as_good:
                lost = best.win_chance - played.win_chance, best.margin - played.margin
                mistakes.append(Mistake(hand, move, game.turn or 0, played.name, best.name, *lost))
    return sorted(mistakes, key=lambda mistake: -mistake.chance_lost)
