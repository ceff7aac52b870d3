"""Rehearsing a stage that names an earlier stage as a bot, while that one has yet to be trained.

Such a bot's name is read with a label, such as `<stage 1>`, in place of the path that does not exist yet. The bot is
then loaded once with the untrained policy of that stage, which checks its settings and its rules. In the rehearsal
itself, `random` takes its seat.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spades_agents.base import Bot
from spades_agents.bots.description import Description
from spades_agents.bots.names import load
from spades_agents.bots.settings import Settings, read_settings
from spades_agents.bots.spelling import COMMAND, split_name, split_team
from spades_agents.policy.policy import Policy
from spades_env import Rules
from spades_train.config import Config, flat_settings, with_values
from spades_train.overlay import NAMED_BOTS, FlatSettings
from spades_train.rollout.recorded import is_record

STAND_IN = "random"

_FILE_OF_A_STAGE = r"(?:policy|checkpoints[/\\]update-\d{10})\.(?:safetensors|onnx)"
_END_OF_A_PATH = re.compile(rf"(?P<folder>stage-\d+)(?:[/\\](?:{_FILE_OF_A_STAGE})?)?(?=$|[@+, ])")
"""A stage's folder or a policy in it, before the bot's settings, a team's next member or the end."""
_START_OF_A_PATH = re.compile(r"^|(?<=[+= ])")
"""The start of the name, of a team's next member, of a setting's value or of a command's argument."""


class UntrainedStage(NamedTuple):
    """A stage that will have been trained by the time that a later one begins."""

    label: str
    folder: Path
    config: Config
    policy: Policy
    """What it will export, in all but the values of the weights and the rules that it learns to support."""


def with_stand_ins(config: Config, untrained: Sequence[UntrainedStage]) -> Config:
    """The config with `random` in place of each bot that needs an untrained stage, once that bot has been checked."""
    rules = config.resolved_rules()
    settings = flat_settings(config)
    replaced: FlatSettings = {}
    for key in ("ppo.teacher", "league.opponent"):
        if settings[key]:
            replaced[key] = _team_with_stand_ins(settings[key], untrained, rules)
    for role in NAMED_BOTS:
        key = f"league.{role}"
        replaced[key] = {_team_with_stand_ins(team, untrained, rules): share for team, share in settings[key].items()}
    return with_values(config, replaced)


def _team_with_stand_ins(team: str, untrained: Sequence[UntrainedStage], rules: Rules) -> str:
    labelled_team = _with_labels(team, untrained)
    if labelled_team == team:
        return team
    members = []
    for member in split_team(labelled_team):
        stage = next((stage for stage in untrained if stage.label in member), None)
        if stage is None:
            members.append(member)
            continue
        if not member.startswith(COMMAND):  # What a program makes of a path cannot be tried without the path.
            _load_untrained(member, stage, _rules_to_try(stage, rules)).close()
        members.append(STAND_IN)
    return "+".join(members)


def _with_labels(team: str, untrained: Sequence[UntrainedStage]) -> str:
    """The name of a bot or a team, with a stage's label in place of each path that leads to that stage."""
    labels = {stage.folder.resolve(): stage.label for stage in untrained}
    # From the right, so that a replacement moves nothing that is still to be looked at.
    for end in reversed(list(_END_OF_A_PATH.finditer(team))):
        for start in _START_OF_A_PATH.finditer(team[: end.start()]):
            folder = Path(team[start.start() : end.end("folder")]).resolve()
            if folder in labels:
                team = team[: start.start()] + labels[folder] + team[end.end() :]
                break
    return team


def _rules_to_try(stage: UntrainedStage, rules: Rules) -> Rules:
    """The later stage's `rules`, unless only training will show whether the policy supports them."""
    variety = stage.config.variety
    meets_other_rules = variety.house_rules or variety.inherits or is_record(stage.config.ppo.teacher)
    return stage.policy.rules if meets_other_rules else rules


def _load_untrained(member: str, stage: UntrainedStage, rules: Rules) -> Bot:
    """The bot that is the stage's policy, or that has it as its `policy` setting."""
    name, written_settings = split_name(member)
    settings = {} if written_settings is None else read_settings(written_settings)
    if name == stage.label:
        policy = replace(stage.policy, source=stage.label)
        return Description(member, policy, Settings(**settings)).load(rules)
    if "policy" in settings:
        settings["policy"] = _load_untrained(settings["policy"], stage, rules)
    return load(name, rules, **settings)
