"""The rollout of one process: its tables, who sits at them, and one hand at each."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from spades_agents.arena.deals import TALLY, tally_hands
from spades_agents.arena.results import Style
from spades_agents.base import ASKED, Bot
from spades_agents.habits import AS_OFFERED, CONVENTIONAL, NO_HABIT
from spades_agents.scripted.bot import SCRIPTED
from spades_agents.seating import tiers_of
from spades_env import Rules
from spades_env.core.state import NOBODY
from spades_env.jit.rng import new_streams
from spades_train.config import Config
from spades_train.networks.model import Model
from spades_train.rollout.collect import Chooser, Collector, Seating, copying
from spades_train.rollout.league import (
    MOST_RULES,
    PastSelf,
    Pool,
    Sittings,
    load_for_tables,
    named_bots,
    refuse_stateful,
)
from spades_train.rollout.recorded import Recorded, is_record, read_teacher
from spades_train.rollout.tables import Tables
from spades_train.rollout.variety import varied_rules
from spades_train.run.cluster import Cluster

Teacher = Bot | Recorded
MIXED_HABITS = (CONVENTIONAL, CONVENTIONAL, AS_OFFERED, NO_HABIT)
"""Under `variety.card_habits`, each seat draws one of these for the hand."""
OTHER_PLAYER = 0
"""Stands for a bot's index in a recorded seat that is not imitated. No bot is asked to move there."""


class Rollout(NamedTuple):
    """The hands of one update, with a row for each game. The collector holds the decisions that were made in them."""

    scored: np.ndarray  # the games after the last move
    is_learner: np.ndarray  # (games, players)
    solvable: np.ndarray  # whether every seat plays for the run's reward, as the solver assumes


class SelfPlay:
    """Draws the rules of each table, loads the league's bots and the teacher for them, and plays the hands.

    `stack` closes the bots. The teacher is loaded only if the stage is still imitating after `updates` updates.
    """

    def __init__(self, config: Config, model: Model, cluster: Cluster, stack: ExitStack, updates: int) -> None:
        self._config = config
        self._model = model
        self.recorded = read_teacher(config.ppo) if is_record(config.ppo.teacher) else None

        table_rules = _draw_table_rules(config, model.rules, cluster.process_rank, self._bot_names(updates))
        self.tables = Tables(table_rules, config.variety)
        distinct_rules = list(dict.fromkeys(table_rules))
        all_table_rules = [rules for of_process in cluster.gather(distinct_rules) for rules in of_process]
        self._new_rules: dict[Tables | Recorded, list[Rules]] = {self.tables: all_table_rules}
        self._source_of_last_hands: Tables | Recorded = self.tables
        if self.recorded:
            self.recorded.check_can_teach(model.rules, model.view)
            self._new_rules[self.recorded] = list(self.recorded.all_rules)

        bots = {name: load_for_tables(name, table_rules, stack) for name in self._bot_names(updates)}
        league_bots = {name: bots[name] for name in named_bots(config.league)}
        self.pool = Pool(config.league, model.rules, league_bots)
        self._sittings = Sittings(len(table_rules), league_bots.values())
        if config.method == "playouts":
            refuse_stateful(league_bots.values(), "sit in a run whose method plays hands out again")
        self.teacher: Teacher | None = None
        if self._will_imitate(updates):
            self.teacher = self.recorded or bots[config.ppo.teacher]
        if isinstance(self.teacher, Bot):
            refuse_stateful([self.teacher], "be the teacher")

    def _will_imitate(self, updates: int) -> bool:
        return updates < self._config.ppo.imitation_updates and not self._config.fits_critic_first

    def _bot_names(self, updates: int) -> list[str]:
        names = named_bots(self._config.league)
        if self._will_imitate(updates) and self.recorded is None:
            names.append(self._config.ppo.teacher)
        return list(dict.fromkeys(names))

    def take_new_rules(self) -> list[Rules]:
        """The rules of all the processes' tables, or of the records if those were last played. Each is given once."""
        return self._new_rules.pop(self._source_of_last_hands, [])

    def play_hands(
        self, collector: Collector, learner: Chooser, teacher: Teacher | None, random: np.random.Generator
    ) -> Rollout:
        """Deals a hand at every table, seats the league, and has it played. A `teacher` moves for the learner."""
        if isinstance(teacher, Recorded):
            return self._follow_records(collector, teacher, random)
        self._source_of_last_hands = self.tables
        games = self.tables.games
        streams = self.tables.deal(random)
        if teacher is not None:
            teacher.reseed(int(random.integers(2**32)))

        past_self = self._draw_past_self(random)
        bots, drawn_seats = self.pool.seat(len(games), random, past_self)
        seats = self._sittings.seats(drawn_seats, random)
        habits = self._draw_habits(seats, random)
        seating = Seating(games, seats, tiers_of(bots, seats), habits, streams, np.arange(len(games)))

        if teacher is not None:
            collector.play(seating, bots, copying(teacher, collector.view), self._sittings.referee)
        else:
            collector.play(seating, bots, learner, self._sittings.referee)
        goes_on = self.tables.carry_over(random)
        self._sittings.end_hands(games, bots, seats, goes_on)

        is_learner = seats == NOBODY
        plays_for_reward = is_learner
        if past_self is not None:
            plays_for_reward = is_learner | (seats == bots.index(past_self))
        return Rollout(games, is_learner, solvable=plays_for_reward.all(axis=1))

    def _follow_records(self, collector: Collector, recorded: Recorded, random: np.random.Generator) -> Rollout:
        """Plays recorded hands again. They have their own rules and scores, so the tables are left as they are."""
        self._source_of_last_hands = recorded
        count = len(self.tables.games)
        games, moves, is_imitated = recorded.draw(count, random)
        is_learner = is_imitated[:, : self._model.rules.players]
        seats = np.where(is_learner, NOBODY, OTHER_PLAYER)
        tiers = np.full_like(seats, ASKED)
        habits = np.full_like(seats, AS_OFFERED)
        streams = new_streams(int(random.integers(2**63)), count)
        collector.follow(Seating(games, seats, tiers, habits, streams, np.arange(count)), moves)
        return Rollout(games, is_learner, solvable=np.zeros(count, bool))

    def _draw_past_self(self, random: np.random.Generator) -> PastSelf | None:
        if not self.pool.past:
            return None
        weights = self.pool.past[random.integers(len(self.pool.past))]
        return PastSelf(self._model.player(self._model.view, weights))

    def _draw_habits(self, seats: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """How each seat chooses among touching cards in this hand."""
        if self._config.variety.card_habits:
            return random.choice(MIXED_HABITS, seats.shape)
        return np.full_like(seats, AS_OFFERED)

    def style_metrics(self, rollout: Rollout, collector: Collector) -> dict[str, float]:
        """How the learner played, in the hands with no practice bid. Only pure self-play counts, if there is any."""
        counted_seats = rollout.is_learner.copy()
        is_self_play = rollout.is_learner.all(axis=1)
        if is_self_play.any():
            counted_seats[~is_self_play] = False
        decisions = collector.played_decisions
        counted_seats[decisions["game"][np.flatnonzero(decisions["practice"])]] = False

        tallies = np.zeros(counted_seats.shape, TALLY)
        tally_hands(rollout.scored, np.arange(len(rollout.scored)), tallies)
        style = vars(Style.of(tallies[counted_seats]))
        return {f"play/{name}": value for name, value in style.items() if value is not None}


def _draw_table_rules(config: Config, rules: Rules, process_rank: int, bot_names: list[str]) -> list[Rules]:
    """The rules of each of one process's games."""
    all_are_scripted = {*bot_names, config.ppo.teacher} <= set(SCRIPTED)
    most_rules = config.ppo.hands if all_are_scripted else MOST_RULES
    random = np.random.default_rng([config.seed, process_rank])
    return varied_rules(rules, config.ppo.hands, config.variety, most_rules, random)
