"""Advice on a position, and the review of a game."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from spades_agents.hard_tier import policy_path
from spades_agents.neural.bot import NeuralBot, softmax
from spades_agents.neural.choices import stand_in
from spades_agents.registry import as_bot
from spades_agents.scripted.evaluation import evaluate_seat
from spades_agents.search.belief import holder_odds, sample_deals
from spades_agents.search.expert import ExpertBot, pick_move
from spades_agents.search.playouts import Results, play_out
from spades_agents.search.rollout import MAX_DEALS
from spades_agents.seating import views_of
from spades_env.compiled.jit import kernel
from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.engine import hand_of
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError, whole_number
from spades_env.game import Game
from spades_env.records.record import GameRecord

ADVICE_DEALS = 256
REVIEW_DEALS = 96
BLOCK_DEALS = 512


@dataclass(frozen=True)
class Move:
    name: str
    action: int
    probability: float
    """The policy's. Touching cards share theirs equally."""
    win_chance: float
    margin: float
    """Points in this hand over the other teams, with each bag charged its share of the penalty."""


@dataclass(frozen=True)
class Advice:
    best: str
    moves: list[Move]
    """Every legal move: the advised one, and then the rest by probability."""
    tricks: float | None
    """The evaluation of the hand as dealt; None before it has been seen."""
    safe_nil: bool | None
    deals: int


@dataclass(frozen=True)
class Mistake:
    hand: int
    move: int
    seat: int
    played: str
    best: str
    chance_lost: float
    points_lost: float


@kernel
def _stand_ins(views: np.ndarray, actions: np.ndarray) -> None:
    table = views[0].table
    for index in range(len(actions)):
        actions[index] = stand_in(table, hand_of(views[0], table.turn), actions[index])


def adviser(bot: Any, rules: Rules) -> NeuralBot:
    if isinstance(bot, str) and bot.lower() in ("hard", "expert"):
        bot = policy_path("hard", rules)
    loaded = as_bot(bot, rules, 0)
    if not isinstance(loaded, NeuralBot | ExpertBot):
        raise SpadesError(f"advice needs a policy, and {loaded.name} is not one")
    return NeuralBot(loaded.name, loaded.policy)


def hand_worth(game: Game, seat: int) -> tuple[float, bool]:
    """The tricks that the seat's hand was worth as dealt, and whether it was safe for nil."""
    dealt = game.copy()
    kernels.rewind_hand(dealt._games)
    return evaluate_seat(dealt._games, seat)


def advise(game: Game, bot: Any = "hard", deals: int | None = None, seed: int | None = 0) -> Advice:
    """Values every legal move of the seat to act, from what that seat knows alone."""
    if (seat := game.turn) is None:
        raise SpadesError("the hand is over, so there is no move to advise on")
    deals = ADVICE_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
    policy, view, streams = adviser(bot, game.rules), views_of(game._games, [0]), new_streams(seed)
    legal = np.array(game.legal_actions())
    stand_ins = legal.copy()
    _stand_ins(view, stand_ins)
    choices, choice_of, sharing = np.unique(stand_ins, return_inverse=True, return_counts=True)
    chances, odds = softmax(policy.scores(view).astype(float))[0, choices], holder_odds(policy.policy, view)
    blocks = [
        play_out(policy, sample_deals(view, min(BLOCK_DEALS, deals - start), odds, streams), choices)
        for start in range(0, deals, BLOCK_DEALS)
    ]
    results = Results(*(np.hstack(part) for part in zip(*blocks, strict=True)))
    best = choices[pick_move(policy.policy, view, results, chances)]
    values = np.stack([chances / sharing, results.chances.mean(axis=1), results.margins.mean(axis=1)], axis=1)
    names = game.rules.action_names
    moves = [
        Move(names[action], action, *values[i].tolist()) for action, i in zip(legal.tolist(), choice_of, strict=True)
    ]
    moves.sort(key=lambda move: (move.action != best, -move.probability))
    tricks, safe_nil = hand_worth(game, seat) if game.seen[seat] else (None, None)
    return Advice(names[best], moves, tricks, safe_nil, deals)


def review(record: GameRecord, bot: Any = "hard", deals: int | None = None, progress: bool = False) -> list[Mistake]:
    """The decisions that were worse than the advice, costliest first, each judged on what its seat knew."""
    policy = adviser(bot, record.rules)
    mistakes = []
    total = sum(len(hand.moves) for hand in record.hands)
    for game, hand, move, action in tqdm(
        record.decisions(), total=total, disable=None if progress else True, leave=False
    ):
        if len(game.legal_actions()) > 1:
            moves = advise(game, policy, REVIEW_DEALS if deals is None else deals).moves
            best, played = moves[0], next(option for option in moves if option.action == action)
            if best.win_chance > played.win_chance:
                lost = best.win_chance - played.win_chance, best.margin - played.margin
                mistakes.append(Mistake(hand, move, game.turn or 0, played.name, best.name, *lost))
    return sorted(mistakes, key=lambda mistake: -mistake.chance_lost)
