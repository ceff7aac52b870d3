"""`spades export`."""

import os
import shlex
from pathlib import Path

import click

from spades_agents import play_match
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats import hard_tier
from spades_agents.formats.policy_file import SUFFIXES, save_policy, suffix_of
from spades_agents.policy.policy import Policy
from spades_app.cli.options import named_rules, refuse_unused, was_given
from spades_env import Rules, SpadesError
from spades_env.errors import log
from spades_env.files import check_output

TRIAL_HANDS = 200


def _warn_if_collapsed(policy: Policy) -> None:
    match = play_match(NeuralBot("policy", policy), "easy", hands=TRIAL_HANDS, rules=policy.rules, workers=1)
    nils = match.styles[0].nil_rate + match.styles[0].blind_nil_rate
    if nils > 0.8 or (match.margin_ci95 and match.margin_ci95[1] < 0):
        found = f"it bids nil on {nils:.0%} of hands, and makes {match.margin_per_hand:+.0f} points a hand against easy"
        log.warning(f"warning: this policy has collapsed or is untrained: {found}")


def _rules_flag(rules: Rules, source: Path) -> str:
    """A policy file stands for its own rules, if they have no name."""
    return "" if rules == Rules() else f" --rules {shlex.quote(str(source) if rules.name == 'house' else rules.name)}"


def _write(policy: Policy, out: Path) -> None:
    if out.suffix.lower() == ".onnx" != suffix_of(policy):
        from spades_train.export.modules import as_onnx

        policy = as_onnx(policy)
    if suffix_of(policy) != out.suffix.lower():
        raise SpadesError("only a built-in architecture can be written as safetensors: end --out in .onnx")
    save_policy(policy, out)


@click.command()
@click.argument("run", default="hard")
@click.option("--out", type=click.Path(path_type=Path), help="FILE.safetensors or FILE.onnx.")
@click.option("--as-hard", is_flag=True, help="Install the policy as this user's hard.")
@click.option("--reset-hard", is_flag=True, help="Go back to the hard that ships.")
@click.option("--force", is_flag=True, help="Let --out replace a file that is there.")
@click.option("--rules", default="standard", help="Which rules' hard to export or reset: a preset, a file or a policy.")
def export(run: str, out: Path | None, as_hard: bool, reset_hard: bool, force: bool, rules: str) -> None:
    """Export the policy of RUN: a run's folder, a policy file, a checkpoint, hard or hard-shipped."""
    wanted = named_rules(rules)
    if reset_hard:
        if out or as_hard:
            raise SpadesError("--reset-hard goes with neither --out nor --as-hard")
        refuse_unused("with --reset-hard, which takes --rules", "run", "force")
        kept = hard_tier.uninstall(wanted)
        click.echo(f"hard is the shipped one again; yours is kept at {kept}" if kept else "no policy is installed")
        return
    if out and out.suffix.lower() not in SUFFIXES:
        raise SpadesError(f"--out must end in .safetensors or .onnx, not {out.name}")
    if out is None:
        refuse_unused("without --out", "force")
    policy = hard_tier.named_policy(run, wanted)
    policy, source = policy.under(wanted) if was_given("rules") else policy, str(policy.source)
    if out:
        check_output(out, source)
        if os.path.lexists(out) and not force:
            raise SpadesError(f"{out} exists: choose another --out, or replace it with --force")
        _write(policy, out)
    if out or not as_hard:
        click.echo(out or source)
    if as_hard:
        _warn_if_collapsed(policy)
        path = hard_tier.install(policy)
        click.echo(f"hard is now {path}; undo with: spades export --reset-hard{_rules_flag(policy.rules, path)}")
