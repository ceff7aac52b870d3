"""The rules that a policy supports, beside its own. A policy keeps them as `covers`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from spades_agents.base import OtherRulesError
from spades_env import Rules
from spades_env.core.options import Number
from spades_env.core.rules import ADDED_OPTIONS, OPTIONS, TABLE_OPTIONS
from spades_env.errors import SpadesError, brief, instance
from spades_env.views.view import View

Coverage = dict[str, Any]
"""For each option that may differ from the policy's own, and `tricks`: "any", [least, most] or {"among": values}.

For an option that follows another, the numbers say how far it is above that one, which is what a network reads.
"""
ANY = "any"
_COMPARED = (*OPTIONS, "tricks")


class Gap(NamedTuple):
    """An option whose `wanted` value a policy does not support, with the `allowed` values in words."""

    option: str
    wanted: Any
    allowed: str

    def __str__(self) -> str:
        return f"its {self.option} is {self.allowed}, not {self.wanted}"

    def error(self, message: str) -> OtherRulesError:
        """An error that has these facts as its fields."""
        return OtherRulesError(message, option=self.option, wanted=self.wanted, allowed=self.allowed)


def _is_number(name: str) -> bool:
    return name == "tricks" or isinstance(OPTIONS[name].values, Number)


def check_coverage(covers: Any) -> None:
    """Refuses anything that is not a `Coverage`."""
    for name, allowed in instance("covers", covers, dict).items():
        if name not in _COMPARED or name in TABLE_OPTIONS:
            raise SpadesError(f"no policy can cover every {brief(name)}")
        is_range = isinstance(allowed, list) and [type(end) for end in allowed] == [int, int]
        is_list = isinstance(allowed, dict) and isinstance(allowed.get("among"), list)
        if not (allowed == ANY or is_list or (is_range and _is_number(name))):
            raise SpadesError(f"it covers {brief(allowed)} for {name}")


def readable_in(view: View, covers: Coverage) -> Coverage:
    """The coverage without the added options whose columns the view lacks, which a network on it cannot follow."""
    unread = {name for name in ADDED_OPTIONS if OPTIONS[name].reads} - set(view.added_options)
    return {name: allowed for name, allowed in covers.items() if name not in unread}


def _origin(rules: Rules, name: str) -> int:
    """What a number is counted from in a `Coverage`."""
    followed = OPTIONS[name].follows if name in OPTIONS else None
    return 0 if followed is None else int(rules.value_of(followed))


def _value(rules: Rules, name: str) -> Any:
    """An option's value as a `Coverage` holds it."""
    value = rules.value_of(name)
    if _is_number(name):
        return value - _origin(rules, name)
    return list(value) if isinstance(value, tuple) else value


def widened(covers: Coverage, own: Rules, met: Iterable[Rules]) -> Coverage:
    """The coverage with the values in the rules that were `met`, and the numbers between them and the `own` ones."""
    covers = dict(covers)
    own_values = {name: _value(own, name) for name in _COMPARED}
    for rules in met:
        for name, own_value in own_values.items():
            value = _value(rules, name)
            if value == own_value or covers.get(name) == ANY:
                continue
            if _is_number(name):
                ends = [*covers.get(name, [own_value]), value]
                covers[name] = [min(ends), max(ends)]
            else:
                among = covers[name]["among"] if name in covers else [own_value]
                if value not in among:
                    covers[name] = {"among": [*among, value]}
    return covers


def gap_in(covers: Coverage, own: Rules, rules: Rules) -> Gap | None:
    """The first option of `rules` that a policy for the `own` rules does not support, or None if there is none."""
    for name in _COMPARED:
        value = _value(rules, name)
        own_value = _value(own, name)
        allowed = covers.get(name, {"among": [own_value]})
        if value == own_value or allowed == ANY:
            continue
        if isinstance(allowed, dict) and value not in allowed["among"]:
            among = [_as_written(rules, name, choice) for choice in allowed["among"]]
            return Gap(name, _as_written(rules, name, value), " or ".join(map(str, among)))
        if isinstance(allowed, list) and not allowed[0] <= value <= allowed[1]:
            least, most = (_as_written(rules, name, end) for end in allowed)
            return Gap(name, _as_written(rules, name, value), f"from {least} to {most}")
    return None


def _as_written(rules: Rules, name: str, value: Any) -> Any:
    """A value of a `Coverage`, as a user would write it in these rules."""
    return value + _origin(rules, name) if type(value) is int else value
