"""`spades export`."""

import os
import shlex
from pathlib import Path

import click

from spades_agents import hard_tier, play_match
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.coverage import gap_in
from spades_agents.neural.policy import Policy
from spades_env import Rules, SpadesError
from spades_env.files import check_output
from spades_train.cli.options import warn, warn_unused, was_given

TRIAL_HANDS = 200


def _warn_if_collapsed(policy: hard_tier.StoredPolicy) -> None:
    match = play_match(NeuralBot("policy", policy), "easy", hands=TRIAL_HANDS, rules=policy.rules, workers=1)
    nils = match.styles[0].nil_rate + match.styles[0].blind_nil_rate
    if nils > 0.8 or (match.margin_ci95 and match.margin_ci95[1] < 0):
        found = f"it bids nil on {nils:.0%} of hands, and makes {match.margin_per_hand:+.0f} points a hand against easy"
        warn(f"warning: this policy has collapsed or is untrained: {found}")


def _rules_flag(rules: Rules, source: Path) -> str:
    """A policy file stands for its own rules, if they have no name."""
    return "" if rules == Rules() else f" --rules {shlex.quote(str(source) if rules.name == 'house' else rules.name)}"


def _named_rules(name: str) -> Rules:
    return hard_tier.open_policy(name).rules if name.lower().endswith(hard_tier.SUFFIXES) else Rules.load(name)


def _write(policy: hard_tier.StoredPolicy, out: Path) -> None:
    as_onnx = out.suffix.lower() == ".onnx"
    if isinstance(policy, Policy) and as_onnx:
        from spades_train.export.modules import export_onnx

        export_onnx(policy, out)
    elif isinstance(policy, Policy) or as_onnx:
        policy.save(out)
    else:
        raise SpadesError("only a built-in architecture can be written as safetensors: end --out in .onnx")


@click.command()
@click.argument("run", default="hard")
@click.option("--out", type=click.Path(path_type=Path), help="FILE.safetensors or FILE.onnx.")
@click.option("--as-hard", is_flag=True, help="Install the policy as this user's hard.")
@click.option("--reset-hard", is_flag=True, help="Go back to the hard that ships.")
@click.option("--rules", default="standard", help="Which rules' hard to export or reset: a preset, a file or a policy.")
def export(run: str, out: Path | None, as_hard: bool, reset_hard: bool, rules: str) -> None:
    """Export the policy of RUN: a run's folder, a policy file, a checkpoint, or hard."""
    wanted = _named_rules(rules)
    if reset_hard:
        if out or as_hard:
            raise SpadesError("--reset-hard goes with neither --out nor --as-hard")
        warn_unused("with --reset-hard, which takes --rules", "run")
        kept = hard_tier.uninstall(wanted)
        click.echo(f"hard is the shipped one again; yours is kept at {kept}" if kept else "no policy is installed")
        return
    if out and out.suffix.lower() not in hard_tier.SUFFIXES:
        raise SpadesError(f"--out must end in .safetensors or .onnx, not {out.name}")
    source = hard_tier.policy_path(run, wanted)
    policy = hard_tier.open_policy(source)
    if isinstance(policy, Policy) and was_given("rules") and not gap_in(policy.covers, policy.rules, wanted):
        policy = policy.under(wanted)
    if was_given("rules") and policy.rules != wanted:
        warn(f"--rules is not used, since {os.fspath(source)} has rules of its own ({policy.rules.name})")
    if out:
        check_output(out, source)
        _write(policy, out)
    if out or not as_hard:
        click.echo(out or source)
    if as_hard:
        _warn_if_collapsed(policy)
        path = hard_tier.install(policy)
        click.echo(f"hard is now {path}; undo with: spades export --reset-hard{_rules_flag(policy.rules, path)}")
