"""`spades export`."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

import click

from spades_agents import play_match
from spades_agents.bots.description import Description, runs_only_as_a_whole
from spades_agents.bots.neural import NeuralBot
from spades_agents.bots.settings import Kind
from spades_agents.formats import hard_tier
from spades_agents.formats.policy_file import SUFFIXES, onnx_format, open_policy, save_policy, suffix_of
from spades_agents.policy.coverage import ANY
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_app.cli.options import named_rules, refuse_unused
from spades_env import Rules, SpadesError
from spades_env.errors import import_extra, log
from spades_env.files import check_output

DECK_OPTIONS = ("jokers", "high_twos", "removed")
TRIAL_HANDS = 200
COLLAPSED_NIL_RATE = 0.8
"""Training can collapse into always bidding nil. A policy that bids it more than this in TRIAL_HANDS has."""


def _check_fit_for_hard(policy: Policy, force: bool, how_to_force: str) -> None:
    """Refuses a policy that nearly always bids nil or clearly loses to `easy`, or with `force` only says so."""
    match = play_match(NeuralBot("policy", policy), "easy", hands=TRIAL_HANDS, rules=policy.rules, workers=1)
    style = match.styles[0]
    nil_rate = (style.nil_rate or 0) + (style.blind_nil_rate or 0)
    loses_to_easy = match.margin_ci95 is not None and match.margin_ci95[1] < 0
    if nil_rate <= COLLAPSED_NIL_RATE and not loses_to_easy:
        return
    finding = (
        f"this policy has collapsed or is untrained: it bids nil on {nil_rate:.0%} of hands, "
        f"and makes {match.margin_per_hand:+.0f} points a hand against easy"
    )
    if not force:
        raise SpadesError(f"{finding}; to install it all the same, add {how_to_force}")
    log.warning(f"warning: {finding}")


def _rules_flag(rules: Rules, source: Path) -> str:
    """The option that names these rules in a command. A policy file stands for its own, if they have no name."""
    if rules == Rules():
        return ""
    name = str(source) if rules.name == "house" else rules.name
    return f" --rules {shlex.quote(name)}"


def _write(policy: Policy, out: Path) -> None:
    """Writes the policy in the format that the suffix names."""
    suffix = out.suffix.lower()
    if suffix != suffix_of(policy):
        if suffix != ".onnx":
            raise SpadesError("only a built-in architecture can be written as safetensors: end --out in .onnx")
        from spades_train.export.modules import as_onnx  # This loads torch.

        policy = as_onnx(policy)
    save_policy(policy, out)


def _describe_exported(name: str) -> Description:
    """The bot of this name, if it is a policy and a file can hold all of its settings."""
    bot = Description.parse(name)
    if bot.kind is not Kind.POLICY:
        raise SpadesError(f"only a policy can be exported, and {name} is not one")
    if unstorable := bot.settings_beyond_its_policy():
        storable = ", ".join(PLAY_SETTINGS)
        raise SpadesError(f"a file stores only {storable}: give {unstorable[0]} when the exported bot is loaded")
    return bot


def _policy_of(bot: Description, rules: Rules | None) -> Policy:
    """The bot's policy with the bot's settings, under these rules or else under its own."""
    stored = bot.stored_policy(rules or Rules())
    policy = bot.played_policy(rules or stored.rules)
    if runs_only_as_a_whole(stored) and policy.play_settings() != stored.play_settings():
        raise SpadesError(f"{stored.source} can only be copied as it is, so no setting can be stored in it")
    return policy


def _as_stored(policy: Policy) -> Policy:
    """The policy with its settings, back under its own rules, where it has its weights for all the rules it covers."""
    return replace(open_policy(str(policy.source)), installed=policy.installed, **policy.play_settings())


def _claiming_only_what_it_holds(policy: Policy) -> Policy:
    """The policy without the rules whose weights it left behind when it was put under a smaller deck."""
    stored_view = _as_stored(policy).view
    covers = dict(policy.covers)
    most_tricks = policy.view.rules.tricks  # It has no output for a higher bid.
    if most_tricks < stored_view.rules.tricks:
        claimed_tricks = covers.pop("tricks", None)
        if claimed_tricks == ANY:
            covers["tricks"] = [1, most_tricks]
        elif isinstance(claimed_tricks, list):
            covers["tricks"] = [claimed_tricks[0], most_tricks]
    if policy.view.cards < stored_view.cards:  # Another deck may have more spades than it has places for.
        covers = {option: values for option, values in covers.items() if option not in DECK_OPTIONS}
    return replace(policy, covers=covers)


def _export_web(bot: Description, all_rules: list[Rules], folder: Path, force: bool) -> None:
    if bot.settings.endgame:
        raise SpadesError("the web package has no search, so it takes no endgame")
    policies = [_policy_of(bot, rules) for rules in all_rules]
    if not policies:
        policies.append(_policy_of(bot, rules=None))
    if folder.is_dir() and any(folder.iterdir()) and not force:
        raise SpadesError(f"{folder} is not empty: choose another --web, or replace its files with --force")
    onnx_format()  # This turns off onnxruntime's telemetry before anything imports it.
    web = import_extra("spades_train.export.web", "onnx")
    stored = {policy.source: _as_stored(policy) for policy in policies}
    web.export_web([web.Exported(policy.rules, stored[policy.source]) for policy in policies], folder)
    click.echo(f"{folder}: add it to your project with npm install {shlex.quote(str(folder.absolute()))}")


def _reset_hard(rules: Rules) -> None:
    kept_at = hard_tier.uninstall(rules)
    click.echo(f"hard is the shipped one again; yours is kept at {kept_at}" if kept_at else "no policy is installed")


def _show_source(bot: Description, rules: Rules | None) -> None:
    """Prints the file behind the bot, which has none of the settings in the bot's name."""
    if bot.settings.given():
        raise SpadesError(f"no file has the settings of {bot.name}: store them with --out, --web or --as-hard")
    click.echo(_policy_of(bot, rules).source)


def _write_and_install(policy: Policy, out: Path | None, as_hard: bool, force: bool) -> None:
    """Does either or both. Every check comes before anything is written."""
    if out:
        check_output(out, str(policy.source))
        if os.path.lexists(out) and not force:
            alone = " and no --as-hard" if as_hard else ""
            raise SpadesError(f"{out} exists: choose another --out, or replace it with --force{alone}")
    if as_hard:
        _check_fit_for_hard(policy, force, "--force, with no --out" if out else "--force")
    if out:
        _write(policy, out)
        click.echo(out)
    if as_hard:
        path = hard_tier.install(policy)
        click.echo(f"hard is now {path}; undo with: spades export --reset-hard{_rules_flag(policy.rules, path)}")


@click.command()
@click.argument("run", default="hard")
@click.option("--out", type=click.Path(path_type=Path), help="FILE.safetensors or FILE.onnx.")
@click.option("--as-hard", is_flag=True, help="Install the policy as this user's hard.")
@click.option("--reset-hard", is_flag=True, help="Go back to the hard that ships.")
@click.option("--web", type=click.Path(path_type=Path), metavar="DIR", help="Write a package for Node and the browser.")
@click.option("--force", is_flag=True, help="Let --out or --web replace files, or --as-hard take a collapsed policy.")
@click.option("--rules", multiple=True, help="A preset, a file or a policy. With --web, one for each table.")
def export(
    run: str, out: Path | None, web: Path | None, as_hard: bool, reset_hard: bool, force: bool, rules: tuple[str, ...]
) -> None:
    """Export the policy of RUN: a run's folder, a policy file, a checkpoint, hard, hard-shipped or hard-network.

    RUN@key=value stores endgame, sound_bids or card_conventions with it.
    """
    all_rules = list(dict.fromkeys(named_rules(name) for name in rules))
    if web:
        refuse_unused("with --web", "out", "as_hard", "reset_hard")
        _export_web(_describe_exported(run), all_rules, web, force)
        return
    if len(all_rules) > 1:
        raise SpadesError("--rules may repeat only with --web")
    chosen_rules = all_rules[0] if all_rules else None
    if reset_hard:
        refuse_unused("with --reset-hard", "out", "as_hard")
        refuse_unused("with --reset-hard, which takes --rules", "run", "force")
        _reset_hard(chosen_rules or Rules())
        return
    if out is None and not as_hard:
        refuse_unused("without --out, --web or --as-hard", "force")
        _show_source(_describe_exported(run), chosen_rules)
        return
    if out and out.suffix.lower() not in SUFFIXES:
        raise SpadesError(f"--out must end in .safetensors or .onnx, not {out.name}")
    if out and as_hard and force:
        raise SpadesError("--force could be meant for --out or for --as-hard: give those in two commands")
    policy = _policy_of(_describe_exported(run), chosen_rules)
    _write_and_install(_claiming_only_what_it_holds(policy), out, as_hard, force)
