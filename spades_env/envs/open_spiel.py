"""One hand as an OpenSpiel game. A chance node deals each card, seat by seat, and the actions are the raw ones."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyspiel

from spades_env.core.episode import pack_episode, settle
from spades_env.core.points import BIG_CONTRACT_BONUS, TRICK_POINTS
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS, Rules, RulesLike, added_options_in, point_amounts
from spades_env.errors import IllegalActionError, SpadesError, instance, one_of
from spades_env.game import Game
from spades_env.views.raw import observation_size

GAME_TYPE = pyspiel.GameType(
    short_name="python_spades_env",
    long_name="Spades (spades-env)",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=3,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification={"rules": "standard", "reward": "margin"},
)
_REWARDS = ("margin", "win", "win-chance")
_POINTS_A_REWARD = 100
_LARGEST_WIN_REWARD = 2.0
_SEEDS = 2**53
"""The number of seeds that a float from 0 to 1 can tell apart."""


def _largest_reward(rules: Rules) -> float:
    """A bound that is safe, and not tight."""
    for_a_number = rules.tricks * max(TRICK_POINTS, -rules.set_points)
    for_a_doubled_nil = 2 * max(rules.nil_bonus, rules.blind_nil_bonus)
    for_bids = rules.team_size * (for_a_number + for_a_doubled_nil)
    for_extra_tricks = rules.tricks * (abs(rules.overtrick_points) + abs(rules.nil_trick_points))
    for_bags = (1 + rules.tricks // rules.bag_limit) * rules.bag_penalty
    bonuses = rules.blind_bonus + rules.boston_bonus + BIG_CONTRACT_BONUS
    # An added amount is taken to be at stake for every card that the team plays.
    added_amounts = point_amounts(rules, added_options_in(rules))
    for_added_options = rules.team_size * rules.tricks * sum(map(abs, added_amounts))
    largest_margin = 2 * (for_bids + for_extra_tricks + for_bags + bonuses + for_added_options)
    return max(largest_margin / _POINTS_A_REWARD, _LARGEST_WIN_REWARD)


def _as_parameter(rules: Rules) -> str:
    """House rules are written out as quoted JSON, so that a game's name is all that is needed to make it again."""
    written = rules.to_written()
    return written if isinstance(written, str) else quote(json.dumps(written, separators=(",", ":")))


def _from_parameter(parameter: str) -> Rules:
    if parameter.startswith(quote("{")):
        return Rules.from_dict(json.loads(unquote(parameter)))
    return Rules.load(parameter)


def load_game(rules: RulesLike = "standard", reward: str = "margin") -> "SpadesGame":
    """One hand of Spades as an OpenSpiel game.

    Args:
        rules: A preset's name, a rules file or a `Rules`.
        reward: What the hand pays: `margin`, `win` or `win-chance`.
    """
    return SpadesGame({"rules": _as_parameter(Rules.load(rules)), "reward": reward})


class SpadesGame(pyspiel.Game):
    """The game that OpenSpiel knows as `python_spades_env`.

    Args:
        params: OpenSpiel's parameters, which are `rules` and `reward` as text.
    """

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        given = GAME_TYPE.parameter_specification | (params or {})
        rules = _from_parameter(instance("rules", given["rules"], str))
        self.rules = rules
        self._parameters = given | {"rules": _as_parameter(rules)}
        self.episode = pack_episode("hand", one_of("reward", given["reward"], _REWARDS), 1)
        look_and_bid = 2
        info = pyspiel.GameInfo(
            num_distinct_actions=len(rules.action_names),
            max_chance_outcomes=len(rules.action_names),
            num_players=rules.players,
            min_utility=-_largest_reward(rules),
            max_utility=_largest_reward(rules),
            utility_sum=0.0,
            max_game_length=rules.players * (look_and_bid + MAX_PASS + rules.tricks),
        )
        super().__init__(GAME_TYPE, info, {name: self._parameters[name] for name in params or {}})

    def __reduce__(self) -> tuple[Any, ...]:
        return SpadesGame, (self._parameters,)

    def max_chance_nodes_in_history(self) -> int:
        """There is one for each card that is dealt."""
        return self.rules.players * self.rules.tricks

    def new_initial_state(self) -> "SpadesState":
        """A hand that is yet to be dealt, from no score and with seat 0 to open."""
        dealer = self.rules.players - 1 if self.rules.opener == "left" else 1
        return SpadesState(self, {"dealer": dealer})

    def state_of(self, game: Game) -> "SpadesState":
        """The hand that one of our games has in play, with its dealer, scores, bags and hands left.

        Args:
            game: A `spades_env.Game` under the same rules.
        """
        if instance("game", game, Game).turn is None or game.rules != self.rules:
            raise SpadesError("state_of takes a game that has a hand in play, under the same rules")
        start = {name: getattr(game, name) for name in ("dealer", "scores", "bags", "hands_left")}
        return SpadesState(self, start).follow(game)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observer | None":
        """The only observation is all that one seat knows. For any other, OpenSpiel expects None."""
        if params:
            return None
        if iig_obs_type:
            is_for_one_seat = iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
            if not (iig_obs_type.public_info and is_for_one_seat):
                return None
        return Observer(self.rules)


class SpadesState(pyspiel.State):
    """A hand that is being dealt or played. `start` has the keywords of `Game` for its dealer and its scores."""

    def __init__(self, game: SpadesGame, start: dict[str, Any]) -> None:
        super().__init__(game)
        self._start = start
        self._dealt = b""
        self.hand: Game | None = None
        """Our game, once the cards are dealt."""

    def follow(self, game: Game) -> "SpadesState":
        """Deals the game's cards and makes its moves. Returns this state."""
        for hand in game.dealt():
            for card in hand:
                self.apply_action(card)
        for _, action in game.moves:
            self.apply_action(action)
        return self

    def current_player(self) -> int:
        """The seat to act, or OpenSpiel's number for chance or for the end."""
        if self.hand is None:
            return int(pyspiel.PlayerId.CHANCE)
        turn = self.hand.turn
        return int(pyspiel.PlayerId.TERMINAL) if turn is None else turn

    def is_terminal(self) -> bool:
        """Whether the hand is played out."""
        return self.hand is not None and self.hand.turn is None

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Each card that is left to deal, with its chance of being next."""
        rules = self.get_game().rules
        deck = sorted(map(rules.action_names.index, rules.deck))
        left = Counter(deck * rules.decks) - Counter(self._dealt)
        return [(card, copies / left.total()) for card, copies in left.items()]

    def _legal_actions(self, _player: int) -> list[int]:
        return self.hand.legal_actions() if self.hand else []

    def _apply_action(self, action: int) -> None:
        if self.hand:
            self.hand.step(action)
        else:
            self._deal(action)

    def _deal(self, action: int) -> None:
        rules = self.get_game().rules
        names = rules.action_names
        is_card = 0 <= action < len(names) and names[action] in rules.deck
        if not is_card or self._dealt.count(action) >= rules.decks:
            raise IllegalActionError(f"action {action} is not a card that is left to deal")
        self._dealt += bytes([action])
        if len(self._dealt) == rules.players * rules.tricks:
            hands = np.reshape([names[card] for card in self._dealt], (rules.players, -1))
            self.hand = Game(rules, 0, hands=hands, **self._start)

    def _action_to_string(self, player: int, action: int) -> str:
        name = str(self.get_game().rules.action_names[action])
        return f"deal {name}" if player == pyspiel.PlayerId.CHANCE else name

    def returns(self) -> list[float]:
        """Each seat's reward, which is 0 until the hand is over."""
        paid = np.zeros(self.num_players())
        if self.hand and self.hand.turn is None:
            settle(self.hand.packed, self.get_game().episode, paid)
        return list(paid.tolist())

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpadesState":
        """A state that the player cannot tell from this one. `sampler` gives random numbers from 0 to 1."""
        if self.hand is None:  # No seat has seen a card yet.
            return self._redealt(sampler)
        resampled = self.hand.resample(player, int(sampler() * _SEEDS))
        return SpadesState(self.get_game(), self._start).follow(resampled)

    def _redealt(self, sampler: Callable[[], float]) -> "SpadesState":
        state = SpadesState(self.get_game(), self._start)
        for _ in self._dealt:
            card, _chance = pyspiel.sample_action(state.chance_outcomes(), sampler())
            state.apply_action(card)
        return state

    def __str__(self) -> str:
        names = self.get_game().rules.action_names
        return " ".join(names[action] for action in self.history())


class Observer:
    """The raw observation holds all of the hand so far, so it is the information state too."""

    def __init__(self, rules: Rules) -> None:
        self.tensor = np.zeros(observation_size(rules), np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: SpadesState, player: int) -> None:
        """Writes what the player knows into `tensor`."""
        self.tensor[:] = state.hand.observe(player)["observation"] if state.hand else 0

    def string_from(self, state: SpadesState, player: int) -> str:
        """What the player knows, as text."""
        return state.hand.describe(player) if state.hand else f"You are seat {player}. The cards are being dealt."


pyspiel.register_game(GAME_TYPE, SpadesGame)
