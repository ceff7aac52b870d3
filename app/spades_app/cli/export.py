"""`spades export`."""

import os
import shlex
from pathlib import Path

import click

from spades_agents import play_match
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats import hard_tier
from spades_agents.formats.policy_file import SUFFIXES, onnx_format, save_policy, suffix_of
from spades_agents.policy.policy import Policy
from spades_app.cli.options import named_rules, refuse_unused
from spades_env import Rules, SpadesError
from spades_env.errors import import_extra, log
from spades_env.files import check_output

TRIAL_HANDS = 200
COLLAPSED_NIL_RATE = 0.8


def _check_fit_for_hard(policy: Policy, force: bool) -> None:
    """Refuses a policy that nearly always bids nil or clearly loses to `easy`, or with `force` only says so."""
    match = play_match(NeuralBot("policy", policy), "easy", hands=TRIAL_HANDS, rules=policy.rules, workers=1)
    nil_rate = match.styles[0].nil_rate + match.styles[0].blind_nil_rate
    loses_to_easy = match.margin_ci95 is not None and match.margin_ci95[1] < 0
    if nil_rate <= COLLAPSED_NIL_RATE and not loses_to_easy:
        return
    finding = (
        f"this policy has collapsed or is untrained: it bids nil on {nil_rate:.0%} of hands, "
        f"and makes {match.margin_per_hand:+.0f} points a hand against easy"
    )
    if not force:
        raise SpadesError(f"{finding}; to install it all the same, add --force")
    log.warning(f"warning: {finding}")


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


def _policy(name: str, rules: Rules | None) -> Policy:
    """Under these rules, or else its own."""
    policy = hard_tier.named_policy(name, rules or Rules())
    return policy.under(rules or policy.rules)


def _write_web(policies: list[Policy], folder: Path, force: bool) -> None:
    if folder.is_dir() and any(folder.iterdir()) and not force:
        raise SpadesError(f"{folder} is not empty: choose another --web, or replace its files with --force")
    onnx_format()
    import_extra("spades_train.export.web", "onnx").export_web(policies, folder)
    click.echo(f"{folder}: run npm install there, and then npm test")


@click.command()
@click.argument("run", default="hard")
@click.option("--out", type=click.Path(path_type=Path), help="FILE.safetensors or FILE.onnx.")
@click.option("--as-hard", is_flag=True, help="Install the policy as this user's hard.")
@click.option("--reset-hard", is_flag=True, help="Go back to the hard that ships.")
@click.option("--web", type=click.Path(path_type=Path), metavar="DIR", help="Write a package for Node and the browser.")
@click.option("--force", is_flag=True, help="Let --out or --web replace files, and --as-hard take a collapsed policy.")
@click.option("--rules", multiple=True, help="A preset, a file or a policy. With --web it may repeat.")
def export(
    run: str, out: Path | None, web: Path | None, as_hard: bool, reset_hard: bool, force: bool, rules: tuple[str, ...]
) -> None:
    """Export the policy of RUN: a run's folder, a policy file, a checkpoint, hard or hard-shipped."""
    every = list(dict.fromkeys(map(named_rules, rules)))
    if web:
        refuse_unused("with --web", "out", "as_hard", "reset_hard")
        _write_web([_policy(run, one) for one in every] or [_policy(run, None)], web, force)
        return
    if len(every) > 1:
        raise SpadesError("--rules may repeat only with --web")
    wanted = every[0] if every else Rules()
    if reset_hard:
        refuse_unused("with --reset-hard", "out", "as_hard")
        refuse_unused("with --reset-hard, which takes --rules", "run", "force")
        kept = hard_tier.uninstall(wanted)
        click.echo(f"hard is the shipped one again; yours is kept at {kept}" if kept else "no policy is installed")
        return
    if out and out.suffix.lower() not in SUFFIXES:
        raise SpadesError(f"--out must end in .safetensors or .onnx, not {out.name}")
    if out is None and not as_hard:
        refuse_unused("without --out, --web or --as-hard", "force")
    policy = _policy(run, wanted if every else None)
    source = str(policy.source)
    if out:
        check_output(out, source)
        if os.path.lexists(out) and not force:
            raise SpadesError(f"{out} exists: choose another --out, or replace it with --force")
    if as_hard:
        _check_fit_for_hard(policy, force)
    if out:
        _write(policy, out)
    if out or not as_hard:
        click.echo(out or source)
    if as_hard:
        path = hard_tier.install(policy)
        click.echo(f"hard is now {path}; undo with: spades export --reset-hard{_rules_flag(policy.rules, path)}")
