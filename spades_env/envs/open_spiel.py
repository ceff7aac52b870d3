"""One hand as an OpenSpiel game. A chance node deals each card, seat by seat, and the actions are the raw ones."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyspiel

from spades_env.core.episode import pack_episode, settle
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS, Rules, RulesLike
from spades_env.core.scoring import BIG_CONTRACT_BONUS, TRICK_POINTS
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


def _largest_reward(rules: Rules) -> float:
    """A bound that is safe, and not tight."""
    members, trick = rules.players // rules.teams, abs(rules.overtrick_points) + abs(rules.nil_trick_points)
    bids = members * (
        rules.tricks * max(TRICK_POINTS, -rules.set_points) + 2 * max(rules.nil_bonus, rules.blind_nil_bonus)
    )
    bags = rules.tricks * trick + (1 + rules.tricks // rules.bag_limit) * rules.bag_penalty
    return max(2 * (bids + bags + rules.blind_bonus + rules.boston_bonus + BIG_CONTRACT_BONUS) / 100, 2.0)


def _as_parameter(rules: Rules) -> str:
    """House rules are written out, so that a game's name is all that is needed to make it again."""
    changes = {name: rules.to_dict()[name] for name in rules.differences(Rules())}
    return quote(json.dumps(changes, separators=(",", ":"))) if rules.name == "house" else rules.name


def load_game(rules: RulesLike = "standard", reward: str = "margin") -> "SpadesGame":
    return SpadesGame({"rules": _as_parameter(Rules.load(rules)), "reward": reward})


class SpadesGame(pyspiel.Game):
    def __init__(self, params: dict[str, Any] | None = None) -> None:
        given = GAME_TYPE.parameter_specification | (params or {})
        written = instance("rules", given["rules"], str).startswith("%7B")
        self.rules = rules = (
            Rules.from_dict(json.loads(unquote(given["rules"]))) if written else Rules.load(given["rules"])
        )
        self._parameters = given | {"rules": _as_parameter(rules)}
        self.episode = pack_episode("hand", one_of("reward", given["reward"], ("margin", "win", "win-chance")), 1)
        info = pyspiel.GameInfo(
            num_distinct_actions=len(rules.action_names),
            max_chance_outcomes=len(rules.action_names),
            num_players=rules.players,
            min_utility=-_largest_reward(rules),
            max_utility=_largest_reward(rules),
            utility_sum=0.0,
            max_game_length=rules.players * (rules.tricks + 2 + MAX_PASS),
        )
        super().__init__(GAME_TYPE, info, {name: self._parameters[name] for name in params or {}})

    def __reduce__(self) -> tuple[Any, ...]:
        return SpadesGame, (self._parameters,)

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.players * self.rules.tricks

    def new_initial_state(self) -> "SpadesState":
        """From no score, with seat 0 to open."""
        return SpadesState(self, {"dealer": self.rules.players - 1 if self.rules.opener == "left" else 1})

    def state_of(self, game: Game) -> "SpadesState":
        """The hand that one of our games has in play, with its dealer, scores, bags and hands left."""
        if instance("game", game, Game).turn is None or game.rules != self.rules:
            raise SpadesError("state_of takes a game that has a hand in play, under the same rules")
        start = {name: getattr(game, name) for name in ("dealer", "scores", "bags", "hands_left")}
        return SpadesState(self, start).follow(game)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observer | None":
        """The only observation is all that one seat knows. For any other, OpenSpiel expects None."""
        single = pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or (iig_obs_type and not (iig_obs_type.public_info and iig_obs_type.private_info == single)):
            return None
        return Observer(self.rules)


class SpadesState(pyspiel.State):
    def __init__(self, game: SpadesGame, start: dict[str, Any]) -> None:
        super().__init__(game)
        self._start = start
        self._dealt = b""
        self.hand: Game | None = None
        """Our game, once the cards are dealt."""

    def follow(self, game: Game) -> "SpadesState":
        for action in [card for hand in game.dealt() for card in hand] + [action for _, action in game.moves]:
            self.apply_action(action)
        return self

    def current_player(self) -> int:
        if self.hand is None:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL) if (turn := self.hand.turn) is None else turn

    def is_terminal(self) -> bool:
        return self.hand is not None and self.hand.turn is None

    def chance_outcomes(self) -> list[tuple[int, float]]:
        rules = self.get_game().rules
        left = Counter(sorted(map(rules.action_names.index, rules.deck)) * rules.decks) - Counter(self._dealt)
        return [(card, copies / left.total()) for card, copies in left.items()]

    def _legal_actions(self, _player: int) -> list[int]:
        return self.hand.legal_actions() if self.hand else []

    def _apply_action(self, action: int) -> None:
        if self.hand:
            self.hand.step(action)
            return
        rules, names = self.get_game().rules, self.get_game().rules.action_names
        if not (0 <= action < len(names) and names[action] in rules.deck and self._dealt.count(action) < rules.decks):
            raise IllegalActionError(f"action {action} is not a card that is left to deal")
        self._dealt += bytes([action])
        if len(self._dealt) == rules.players * rules.tricks:
            hands = np.reshape([names[card] for card in self._dealt], (rules.players, -1))
            self.hand = Game(rules, 0, hands=hands, **self._start)

    def _action_to_string(self, player: int, action: int) -> str:
        return ("deal " if player == pyspiel.PlayerId.CHANCE else "") + str(self.get_game().rules.action_names[action])

    def returns(self) -> list[float]:
        paid = np.zeros(self.num_players())
        if self.hand and self.hand.turn is None:
            settle(self.hand.packed, self.get_game().episode, paid)
        return list(paid.tolist())

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpadesState":
        if self.hand is None:  # No seat has seen a card yet.
            return self._redealt(sampler)
        return SpadesState(self.get_game(), self._start).follow(self.hand.resample(player, int(sampler() * 2**53)))

    def _redealt(self, sampler: Callable[[], float]) -> "SpadesState":
        state = SpadesState(self.get_game(), self._start)
        for _ in self._dealt:
            state.apply_action(pyspiel.sample_action(state.chance_outcomes(), sampler())[0])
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
        self.tensor[:] = state.hand.observe(player)["observation"] if state.hand else 0

    def string_from(self, state: SpadesState, player: int) -> str:
        return state.hand.describe(player) if state.hand else f"You are seat {player}. The cards are being dealt."


pyspiel.register_game(GAME_TYPE, SpadesGame)
