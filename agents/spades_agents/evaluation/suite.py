"""`suite-1`. Its bots, rules, sizes and seeds never change: a changed suite gets a new name."""

import math
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spades_agents.arena.deals import private_copy
from spades_agents.arena.intervals import Interval, win_interval
from spades_agents.arena.match import play_sides
from spades_agents.arena.terms import Terms, checked_concurrency, checked_illegal
from spades_agents.base import Bot
from spades_agents.bots.foreign import DEFAULT_TIMEOUT
from spades_agents.bots.names import load
from spades_agents.evaluation.entrant import Entrant
from spades_agents.evaluation.mistakes import KINDS, wrong_bids
from spades_agents.evaluation.partners import PARTNERS, Partner
from spades_agents.referee import Referee
from spades_env import Rules, __version__
from spades_env.errors import flag, import_extra, log, real_number
from spades_env.files import FilePath

SUITE = "suite-1"
SEED = 1 << 50
"""The seed of the first row. It is far from those that people type, and from the trainer's."""
QUICK_SHARE = 10
"""A quick evaluation plays one in this many of the games and positions."""
LADDER = {"random": 500, "easy": 1000, "normal": 2000, "hard-scripted": 4000, "rollout": 600}
"""The ladder's opponents, and the games against each."""
PARTNER_GAMES = 2000
HOUSE_GAMES = 1000
POSITIONS = 2500
"""The size of each row of the other three tracks."""
OPPONENT = "hard-scripted"
"""The opponent on the tracks of partners and of house rules."""
HOUSE_RULES = {
    "short game": Rules(target=270, floor=-130),
    "cheap nil, dear bags": Rules(nil_bonus=40, blind_nil_bonus=80, bag_limit=9, bag_penalty=120),
    "passing": Rules(nil_pass=2, blind_nil_pass=2, nil_bonus=70, target=450),
    "five hands": Rules(hand_limit=5, overtrick_points=-2, bag_penalty=0),
    "joker-deuce, mild sets": Rules.preset("joker-deuce", set_points=-7, target=550),
    "whiz, rich nil": Rules.preset("whiz", nil_bonus=130, target=350),
}
"""Each has a value that the trainer never draws."""
_ROW_SEEDS = {name: SEED + number for number, name in enumerate([*LADDER, *PARTNERS, *HOUSE_RULES])}


@dataclass(frozen=True)
class Row:
    """One opponent, partner, set of rules or kind of mistake.

    Attributes:
        name: Which one it is.
        score: The share of games won, or of positions with no mistake.
        ci95: The 95% interval of the score.
        count: How many games or positions there were.
        margin_per_hand: The points a hand over the opponent. It is None for positions, or if no hand was scored.
    """

    name: str
    score: float
    ci95: Interval
    count: int
    margin_per_hand: float | None = None


@dataclass(frozen=True)
class Track:
    """One of the suite's four parts.

    Attributes:
        score: The mean of its rows' scores.
        ci95: The 95% interval of that mean.
        rows: The track's rows.
    """

    score: float
    ci95: Interval
    rows: list[Row]

    @classmethod
    def of(cls, rows: list[Row]) -> "Track":
        """The track of these rows. They are independent, so the distances to their intervals' ends add as squares."""
        scores = np.array([row.score for row in rows])
        intervals = np.array([row.ci95 for row in rows])
        below, above = np.linalg.norm(intervals - scores[:, None], axis=0) / len(rows)
        mean = scores.mean()
        return cls(float(mean), (float(mean - below), float(mean + above)), rows)


@dataclass(frozen=True)
class Evaluation:
    """A bot's scores on the suite.

    Attributes:
        bot: The bot's name.
        quick: Whether only a tenth of each row was played.
        tracks: `ladder`, `partners`, `house_rules` and `mistakes`. A track whose rules the bot cannot play is None.
        bots: The `identity` of each bot that played, by name.
        suite: The name of the suite.
        seed: The seed of its first row.
        version: The version of this package.
        illegal: What an answer that was not a legal move did: `"raise"`, `"random"` or `"forfeit"`.
        illegal_moves: How many such answers the bot gave in all.
    """

    bot: str
    quick: bool
    tracks: dict[str, Track | None]
    bots: dict[str, dict[str, Any]]
    suite: str = SUITE
    seed: int = SEED
    version: str = __version__
    illegal: str = "raise"
    illegal_moves: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, ready for JSON."""
        return asdict(self)

    def plot(self, path: FilePath) -> None:
        """Draws every row. It needs the `plot` extra.

        Args:
            path: The picture to write, which ends in `.png`, `.svg` or `.pdf`.
        """
        import_extra("spades_agents.arena.charts", "plot").draw_evaluation(self, path)


class _Scorer:
    """Plays the tracks, notes the identity of every bot that takes part, and counts the entrant's illegal moves."""

    def __init__(self, quick: bool, workers: int | None, progress: bool, illegal: str, concurrency: int | None) -> None:
        self.bots: dict[str, dict[str, Any]] = {}
        self.illegal_moves = 0
        self._divisor = QUICK_SHARE if quick else 1
        self._workers = workers
        self._progress = progress
        self.illegal = checked_illegal(illegal)
        self._concurrency = checked_concurrency(concurrency)

    def ladder(self, player: Bot) -> Track:
        rows = [self._match_row(opponent, [player], opponent, games) for opponent, games in LADDER.items()]
        return Track.of(rows)

    def partners(self, player: Bot) -> Track:
        rows = [self._match_row(name, [player, Partner(name, Rules())], OPPONENT, PARTNER_GAMES) for name in PARTNERS]
        return Track.of(rows)

    def house_rules(self, players: dict[str, Bot]) -> Track:
        rows = [self._match_row(name, [player], OPPONENT, HOUSE_GAMES) for name, player in players.items()]
        return Track.of(rows)

    def mistakes(self, player: Bot) -> Track:
        player = private_copy(player)
        positions = POSITIONS // self._divisor
        rows = []
        for kind in KINDS:
            player.reseed(SEED)
            referee = Referee(np.arange(positions), SEED, self.illegal, self._concurrency)
            mistakes = wrong_bids(player, kind, positions, referee)
            is_right = np.arange(positions) >= mistakes  # Only their number matters.
            name = kind.__name__.replace("_", " ")
            self.illegal_moves += referee.illegal_moves.total()
            rows.append(Row(name, float(is_right.mean()), win_interval(is_right), positions))
        return Track.of(rows)

    def _match_row(self, row_name: str, team: list[Bot], opponent: str, games: int) -> Row:
        terms = Terms.checked(
            games=games // self._divisor,
            rules=team[0].rules,
            seed=_ROW_SEEDS[row_name],
            workers=self._workers,
            progress=self._progress,
            illegal=self.illegal,
            concurrency=self._concurrency,
        )
        match = play_sides([team, [load(opponent, terms.rules, 0)]], terms, pieces_may_grow=False)
        self.illegal_moves += match.illegal_moves[0]
        for name, identity in match.bots.items():
            # A factory may make another bot for other rules, and each is cited.
            if self.bots.setdefault(name, identity) != identity:
                self.bots[f"{name} ({row_name})"] = identity
        margin = match.margin_per_hand if match.hands else None
        return Row(row_name, match.win_rate, match.ci95, match.games, margin)


def evaluate(
    bot: Any,
    quick: bool = False,
    *,
    workers: int | None = None,
    progress: bool = False,
    illegal: str = "raise",
    concurrency: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Evaluation:
    """Scores a bot on the fixed suite, so that its figures can be compared with anyone's.

    Args:
        bot: A bot's name, a `Bot`, any object with `act`, or the factory of one. An object is scored as it is, with the
            weights and the settings that it has now.
        quick: Whether to play only a tenth of each row.
        workers: How many threads play. The default is one for each core. A bot of your own plays on just one.
        progress: Whether to show progress bars at a terminal.
        illegal: What an answer that is not a legal move does, as for `play_match`. Unless that is `"raise"`, such an
            answer on the track of mistakes counts as a mistake.
        concurrency: The most games that a bot of your own is asked about at once, as for `play_match`.
        timeout: The seconds that a bot of your own may take for a move, unless it has a timeout already.

    Returns:
        The score of each track and of each of its rows.
    """
    quick = flag("quick", quick)
    timeout = real_number("timeout", timeout, 0, math.inf, above=True)
    scorer = _Scorer(quick, workers, progress, illegal, concurrency)
    tracks: dict[str, Track | None] = dict.fromkeys(("ladder", "partners", "house_rules", "mistakes"))
    with ExitStack() as stack:
        entrant = Entrant(bot, stack, timeout)
        standard_player = entrant.under(Rules())
        house_players = {}
        for name, rules in HOUSE_RULES.items():
            if player := entrant.under(rules):
                house_players[name] = player
        if entrant.factory_errors:
            if not (standard_player or house_players):
                raise entrant.factory_errors[0]
            log.warning(f"a track gets no score, since under its rules {entrant.factory_errors[0]}")

        if standard_player:
            tracks["ladder"] = scorer.ladder(standard_player)
            tracks["partners"] = scorer.partners(standard_player)
            tracks["mistakes"] = scorer.mistakes(standard_player)
        if len(house_players) == len(HOUSE_RULES):
            tracks["house_rules"] = scorer.house_rules(house_players)
    return Evaluation(
        entrant.name, quick, tracks, scorer.bots, illegal=scorer.illegal, illegal_moves=scorer.illegal_moves
    )
