"""Where a name ends and its settings begin, and where one member of a team ends and the next begins.

Paths and commands may hold `@`, `+` and `,` themselves, so a path that exists is always kept whole.
"""

import os
import re

from spades_agents.bots.settings import read_settings
from spades_agents.formats.hard_tier import HARD_NAMES
from spades_agents.formats.policy_file import SUFFIXES, policy_in
from spades_agents.scripted.bot import SCRIPTED
from spades_env.errors import SpadesError

BOTS = (*SCRIPTED, "rollout", *HARD_NAMES, "hard-network", "expert")
"""The names of the built-in bots."""
COMMAND = "cmd:"
FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_COMMAND_WITH_TIMEOUT = re.compile(r"(.*)@(timeout=[^\s@'\"]*)", re.DOTALL)


def _is_built_in(name: str) -> bool:
    return name.strip().lower() in BOTS


def split_name(text: str) -> tuple[str, str | None]:
    """`NAME@SETTINGS` as the name and the text of its settings, which is None if it has none."""
    if os.path.exists(text):
        return text, None
    if text.startswith(COMMAND):
        # Any other `@` is the program's own, as in `cmd:spades bot hard@60%`.
        if with_timeout := _COMMAND_WITH_TIMEOUT.fullmatch(text):
            return with_timeout[1], with_timeout[2]
        return text, None
    splits = [(text[: at.start()], text[at.end() :]) for at in re.finditer("@", text)]
    for name, settings in reversed(splits):
        if os.path.exists(name) or _is_built_in(name) or FACTORY.fullmatch(name):
            return name, settings
    # No such bot exists. What follows finds the likeliest name, for the message that says so.
    if splits and not text.lower().endswith(SUFFIXES):
        return splits[-1]
    return text, None


def _is_one_bot(text: str) -> bool:
    """Whether the text names a bot that exists, and any `+` in it belongs to a path or a number."""
    name, settings = split_name(text)
    is_policy_file = os.path.exists(name) and os.path.exists(policy_in(name))
    if not (is_policy_file or _is_built_in(name) or FACTORY.fullmatch(name)):
        return False
    if settings is None or "+" not in settings:
        return True
    try:
        policy = read_settings(settings).get("policy")
    except SpadesError:
        return False
    return policy is None or _is_one_bot(policy)


def _length_of_first_bot(parts: list[str]) -> int:
    """The most parts that make one bot's name when they are joined by `+` again, or 0 if none do."""
    for length in range(len(parts), 0, -1):
        if _is_one_bot("+".join(parts[:length])):
            return length
    return 0


def split_team(entrant: str) -> list[str]:
    """The members of `A+B`. A plus sign stays in a file's name, and in a command unless a bot follows it."""
    if os.path.exists(entrant):
        return [entrant]
    parts = entrant.split("+")
    members: list[str] = []
    while parts:
        length = 1 if parts[0].startswith(COMMAND) else _length_of_first_bot(parts)
        follows_command = bool(members) and members[-1].startswith(COMMAND)
        is_argument = parts[0].startswith(" ")  # As in `cmd:./c++ hard`.
        if follows_command and (length == 0 or is_argument):
            members[-1] += "+" + parts.pop(0)
        else:
            length = max(length, 1)  # An unknown name is a member too, and loading it says what is wrong.
            members.append("+".join(parts[:length]))
            del parts[:length]
    return members
