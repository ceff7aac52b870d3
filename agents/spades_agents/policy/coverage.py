"""The rules that a policy covers, beside its own."""

from collections.abc import Iterable
from typing import Any

from spades_env import Rules
from spades_env.core.rules import OPTIONS
from spades_env.errors import SpadesError, brief, instance

Coverage = dict[str, Any]
"""For each option that may differ from the policy's own, and `tricks`: "any", [least, most] or {"among": values}."""
ANY = "any"


def check_coverage(covers: Any) -> None:
    for name, allowed in instance("covers", covers, dict).items():
        if name not in (*OPTIONS, "tricks") or name in ("players", "teams", "decks"):
            raise SpadesError(f"no policy can cover every {brief(name)}")
        numbers = isinstance(allowed, list) and [type(end) for end in allowed] == [int, int]
        values = isinstance(allowed, dict) and isinstance(allowed.get("among"), list)
        if not (allowed == ANY or values or (numbers and isinstance(getattr(Rules(), name), int))):
            raise SpadesError(f"it covers {brief(allowed)} for {name}")


def _options(rules: Rules) -> dict[str, Any]:
    return rules.to_dict() | {"tricks": rules.tricks}


def widened(covers: Coverage, own: Rules, met: Iterable[Rules]) -> Coverage:
    """With the values in the rules that were `met`, and the numbers between them and the policy's own."""
    covers, usual = dict(covers), _options(own)
    for rules in met:
        for name, value in _options(rules).items():
            if value == usual[name] or covers.get(name) == ANY:
                continue
            if type(value) is int:
                ends = [*covers.get(name, [usual[name]]), value]
                covers[name] = [min(ends), max(ends)]
            elif value not in (among := covers.get(name, {"among": [usual[name]]})["among"]):
                covers[name] = {"among": [*among, value]}
    return covers


def gap_in(covers: Coverage, own: Rules, rules: Rules) -> str | None:
    """In words, the first option that a policy for the `own` rules does not cover. None if it covers all."""
    usual = _options(own)
    for name, value in _options(rules).items():
        allowed = covers.get(name, {"among": [usual[name]]})
        if value == usual[name] or allowed == ANY:
            continue
        if isinstance(allowed, dict) and value not in allowed["among"]:
            return f"its {name} is {' or '.join(map(str, allowed['among']))}, not {value}"
        if isinstance(allowed, list) and not allowed[0] <= value <= allowed[1]:
            return f"its {name} is from {allowed[0]} to {allowed[1]}, not {value}"
    return None
