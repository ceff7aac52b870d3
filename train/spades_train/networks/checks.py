"""Making a user's module, and finding its faults before any time is spent on it."""

import copy
import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.base import make_moves
from spades_agents.bots.python import import_factory
from spades_agents.scripted.bot import ScriptedBot
from spades_env import Rules
from spades_env.core.start import new_games
from spades_env.errors import SpadesError, brief, fault
from spades_env.jit.rng import new_streams
from spades_env.views.view import View
from spades_train.networks.built_in import use_compiled_code


@dataclass(frozen=True)
class Spec:
    """What the factory of a network is told. Its module takes (batch, inputs) floats to (batch, actions) scores."""

    inputs: int
    """The number of features in an observation."""
    actions: int
    """The number of actions. For a critic it is the teams, whose values it gives, starting with the mover's."""
    rules: Rules
    """The rules that the view is laid out for."""
    view: str
    """The name of the view."""
    feature_names: tuple[str, ...]
    """The name of each input."""

    @classmethod
    def of(cls, view: View) -> "Spec":
        """Gives the spec of a policy.

        Args:
            view: The view whose features the policy reads, and whose actions it scores.
        """
        return cls(view.size, view.actions, view.rules, view.name, view.feature_names)


Factory = Callable[[Spec], nn.Module]


def factory_name(factory: Any) -> str:
    """`module:name` if importing that gives back this very object, and otherwise `module:<name>`, which nothing is.

    A wrapper, a partial, an instance and a bound method all carry the name of something else.
    """
    named = factory if hasattr(factory, "__qualname__") else type(factory)
    module = str(named.__module__)
    name = named.__qualname__
    try:
        imported_back = operator.attrgetter(name)(sys.modules.get(module))
    except AttributeError:
        imported_back = None
    is_same = imported_back is factory or (inspect.ismethod(factory) and imported_back == factory)
    return f"{module}:{name}" if is_same else f"{module}:<{name.strip('<>')}>"


def is_nameless(name: str) -> bool:
    """Whether a stored name only describes its object. Up to 0.2.0 every partial was stored as its class."""
    return "<" in name or name == "functools:partial"


def imported(key: str, name: str, given: Any) -> Any:
    """The object that was `given` in Python, or else the one that the config's `key` names."""
    if given is not None:
        return given
    if is_nameless(name):
        raise SpadesError(f"{key} = {name} cannot be imported, as it has no name of its own: pass it in Python again")
    try:
        return import_factory(name)
    except Exception as error:
        advice = "name a module:name that exists, or pass it in Python"
        raise SpadesError(f"{key} = {name} cannot be imported ({fault(error)}): {advice}") from error


def make_module(role: str, name: str, factory: Factory | None, spec: Spec) -> nn.Module:
    """Makes the policy or the critic from its factory, or from the one of this `name`. A module is copied."""
    factory = imported(f"network.{role}", name, factory)
    try:
        module = copy.deepcopy(factory) if isinstance(factory, nn.Module) else factory(spec)
    except Exception as error:
        raise SpadesError(f"the {role} {name} could not be made from a spec: {fault(error)}") from error
    if not isinstance(module, nn.Module):
        raise SpadesError(f"the {role} {name} must make a torch.nn.Module, not {brief(module)}")
    return module


def sample_games(rules: Rules, count: int) -> np.ndarray:
    """Positions from all through a hand. The first is the opening of a game."""
    games = new_games(rules, new_streams(0, count))
    bot = ScriptedBot("hard-scripted", rules, 0)
    moves_wanted = np.arange(count) * rules.players * rules.tricks // count
    for moves_made in range(moves_wanted.max()):
        make_moves(bot, games, np.flatnonzero(moves_wanted > moves_made))
    return games


def frozen_copy(module: nn.Module) -> nn.Module:
    """A copy that is not trained, and can be traced: on the CPU, in float32 and in eval mode."""
    try:
        frozen = copy.deepcopy(module).cpu().float().eval().requires_grad_(False)
    except Exception as error:
        raise SpadesError(f"the module cannot be copied: {fault(error)}") from error
    use_compiled_code(frozen, False)
    return frozen


def check_outputs(role: str, module: Callable[[Tensor], Any], inputs: Tensor, size: int) -> Tensor:
    """Runs the policy or the critic, and returns its outputs if they are `size` floats for each row."""
    try:
        outputs = module(inputs)
    except Exception as error:
        raise SpadesError(f"the {role} failed on inputs of shape {tuple(inputs.shape)}: {fault(error)}") from error
    if not isinstance(outputs, Tensor) or not outputs.is_floating_point():
        given = outputs.dtype if isinstance(outputs, Tensor) else type(outputs).__name__
        raise SpadesError(f"the {role} must return one tensor of floats, not {given}")
    rows = len(inputs)
    allowed_shapes: list[tuple[int, ...]] = [(rows, size)]
    if role == "critic" and size == 2:  # Between two teams, one value says it all.
        allowed_shapes += [(rows, 1), (rows,)]
    if outputs.shape not in allowed_shapes:
        raise SpadesError(f"the {role} gave the shape {tuple(outputs.shape)} for {rows} positions, not {(rows, size)}")
    if outputs.isnan().any():
        raise SpadesError(f"the {role} gives NaN")
    return outputs


def check_module(role: str, module: nn.Module, inputs: Tensor, size: int) -> None:
    """Checks the module's outputs for a batch and for a lone row, and tries a backward pass on a copy."""
    with torch.no_grad():  # Lazy layers take their sizes here.
        for rows in (inputs, inputs[:1]):
            check_outputs(role, module.eval(), rows, size)
    try:
        trial = copy.deepcopy(module).train()
    except Exception as error:
        raise SpadesError(f"the {role} cannot be copied: {fault(error)}") from error
    outputs = check_outputs(role, trial, inputs, size)
    try:
        outputs.sum().backward()
    except Exception as error:
        raise SpadesError(f"no gradient reaches the {role}'s parameters: {fault(error)}") from error


def runs_in_bfloat16(module: nn.Module, inputs: Tensor) -> bool:
    """Whether a copy of the module gets through a forward and a backward pass under bfloat16 autocast."""
    try:
        with torch.autocast(inputs.device.type, torch.bfloat16):
            outputs = copy.deepcopy(module).train()(inputs)
        outputs.sum().backward()
    except Exception:
        return False
    return True
