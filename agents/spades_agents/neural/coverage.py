"""The rules that a policy covers, beside its own."""

from typing import Any

from spades_env.core.rules import OPTIONS, Rules
from spades_env.errors import SpadesError, brief

Coverage = dict[str, Any]
"""For each option that may differ from the policy's own: "any", or [least, most]. `tricks` has a range too."""

ANY = "any"


def check_coverage(covers: Any) -> Coverage:
    for name, allowed in covers.items():
        numbers = isinstance(allowed, list) and [type(end) for end in allowed] == [int, int]
        if name not in (*OPTIONS, "tricks") or name in ("players", "teams", "decks"):
            raise SpadesError(f"no policy can cover every {brief(name)}")
        if allowed != ANY and not (numbers and isinstance(getattr(Rules(), name), int)):
            raise SpadesError(f"it covers {brief(allowed)} for {name}")
    return dict(covers)


def gap_in(covers: Coverage, own: Rules, rules: Rules) -> str | None:
    """In words, the first option that a policy for the `own` rules does not cover. None if it covers all."""
    for name in own.differences(rules) + ["tricks"] * (own.tricks != rules.tricks):
        allowed, value = covers.get(name), getattr(rules, name)
        if allowed is None:
            return f"its {name} is {getattr(own, name)}, not {value}"
        if allowed != ANY and not allowed[0] <= value <= allowed[1]:
            return f"its {name} is from {allowed[0]} to {allowed[1]}, not {value}"
    return None
