"""A method's state: what the processes share of it, what each keeps to itself, and how it is saved.

Trained parameters are the same in every process, since their gradients are averaged. So are the buffers of the policy
and the critic, and whatever the method lists in `shared_state`, which are averaged after each update. Every other
buffer and frozen parameter, such as a replay buffer, is each process's own.

| name in a checkpoint | holds |
|---|---|
| `policy.*` | the module that the method exports |
| `critic.*` | the critic |
| `method.*` | the rest of the first process's state. It has `method.policy.*` if the policy is not what is exported |
| `process.N.*` | the own state of process N, from 1 on |
| `number.N.*` | each plain attribute of process N's method that is a number, and has changed since `__init__` |
| `attribute.N.*` | the same for each plain attribute that is a tensor |
| `method_started` | a mark that is there once `start` has run |
| `remade.*` | for each buffer that has another shape or type than `__init__` gave it, whether it is in bfloat16 |
| `requires_grad.*` | that flag, for each parameter on which it has changed since `__init__` |
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.formats.tensor_file import Tensors, prefixed, section
from spades_env.errors import SpadesError, brief, instance
from spades_train.learning.checked_hooks import call_hook
from spades_train.methods.base import Method
from spades_train.networks.built_in import arrays, as_array, load_arrays
from spades_train.run.cluster import Cluster

_NETWORKS = ("policy", "critic")
_STARTED = "method_started"
_SET_BY_THE_TRAINER = ("training", "progress")


def _is_within(name: str, modules: Any) -> bool:
    """Whether the name is one of these, or that of something inside one of them."""
    return any(name == module or name.startswith(f"{module}.") for module in modules)


def _changes(now: Mapping[str, Any], before: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in now.items() if name not in before or value != before[name]}


def _as_arrays(numbers: Mapping[str, Any]) -> Tensors:
    return {name: np.array([number]) for name, number in numbers.items()}


class MethodState:
    """Starts a method, and shares, saves and restores its state. Every process must make the same calls."""

    def __init__(self, method: Method, cluster: Cluster) -> None:
        self._method = method
        self._cluster = cluster
        self.has_started = False
        self._first_forms = self._forms()
        self._first_numbers = self._numbers()
        self._first_attributes = self._plain_tensors()
        self._first_flags = self._gradient_flags()
        self._parameter_names = self._current_parameter_names()
        cluster.share(method.state_dict().values())

    def _current_parameter_names(self) -> set[str]:
        return set(self._gradient_flags())

    def _gradient_flags(self) -> dict[str, bool]:
        parameters = self._method.named_parameters(remove_duplicate=False)
        return {name: parameter.requires_grad for name, parameter in parameters}

    def _forms(self) -> dict[str, tuple[torch.Size, torch.dtype]]:
        return {name: (tensor.shape, tensor.dtype) for name, tensor in self._method.state_dict().items()}

    def _plain_tensors(self) -> Tensors:
        """A copy of each attribute that is a tensor, but neither a parameter nor a buffer."""
        return {name: as_array(value) for name, value in vars(self._method).items() if isinstance(value, Tensor)}

    def _numbers(self) -> dict[str, Any]:
        numbers = {name: value for name, value in vars(self._method).items() if isinstance(value, Real | np.bool_)}
        return {name: value for name, value in numbers.items() if name not in _SET_BY_THE_TRAINER}

    def start(self) -> None:
        """Runs the method's `start`. The parameters that it adds begin alike in every process."""
        with torch.no_grad():
            call_hook(self._method, "start")
        self._method.to(self._cluster.device)
        self._cluster.share(self._method.parameters())
        self._parameter_names = self._current_parameter_names()
        self.has_started = True

    @torch.no_grad()
    def exported(self) -> nn.Module:
        """The module that is the bot for now."""
        if not self.has_started:
            return self._method.policy
        return instance("what exported returns", call_hook(self._method, "exported"), nn.Module)

    def finish_update(self) -> None:
        """Refuses new parameters, which would be neither trained nor resumed, and averages what is shared."""
        if added := self._current_parameter_names() - self._parameter_names:
            raise SpadesError(f"the method added the parameter {min(added)} in an update: make it in __init__ or start")
        shared = self._shared_floats()
        if self._method.shared_state:
            shapes = {name: tensor.shape for name, tensor in shared.items()}
            if any(other != shapes for other in self._cluster.gather(shapes)):
                raise SpadesError("shared_state lists a buffer whose shape is not the same in every process")
        for name, mean in self._cluster.average(shared).items():
            if mean is not shared[name]:
                shared[name].copy_(mean)

    def _untrained_tensors(self) -> dict[str, Tensor]:
        tensors = self._method.state_dict(keep_vars=True)
        return {name: tensor.detach() for name, tensor in tensors.items() if not tensor.requires_grad}

    def _shared_floats(self) -> dict[str, Tensor]:
        listed = self._method.shared_state
        floats = {name: tensor for name, tensor in self._untrained_tensors().items() if tensor.is_floating_point()}
        if self.has_started:
            if isinstance(listed, str):
                raise SpadesError(f"shared_state is a tuple of names, such as ({listed!r},)")
            for module in listed:
                if not any(_is_within(name, [module]) for name in floats):
                    raise SpadesError(f"shared_state lists {brief(module)}, which holds no buffer of floats")
        network_buffers = {name for name, _ in self._method.named_buffers() if _is_within(name, _NETWORKS)}
        return {name: tensor for name, tensor in floats.items() if name in network_buffers or _is_within(name, listed)}

    def state(self) -> Tensors:
        """The arrays that this module's docstring lists."""
        method_arrays = arrays(self._method)
        exported = self.exported()
        networks = _NETWORKS if exported is self._method.policy else ("critic",)
        state = prefixed(arrays(exported), "policy.")
        for name, array in method_arrays.items():
            state[name if _is_within(name, networks) else f"method.{name}"] = array

        for process_rank, own_state in enumerate(self._cluster.gather(self._own_state(method_arrays))):
            for kind in ("number", "attribute"):
                state |= prefixed(section(own_state, f"{kind}."), f"{kind}.{process_rank}.")
            state |= prefixed(section(own_state, "remade."), "remade.")
            if process_rank > 0:
                state |= prefixed(section(own_state, "tensor."), f"process.{process_rank}.")
        state |= prefixed(_as_arrays(_changes(self._gradient_flags(), self._first_flags)), "requires_grad.")
        if self.has_started:
            state[_STARTED] = np.array([True])
        return state

    def _own_state(self, method_arrays: Tensors) -> Tensors:
        """What may differ between the processes."""
        own_names = [name for name in self._untrained_tensors() if not _is_within(name, _NETWORKS)]
        state = prefixed({name: method_arrays[name] for name in own_names}, "tensor.")
        for name, (_, dtype) in _changes(self._forms(), self._first_forms).items():
            if name not in self._parameter_names:
                state[f"remade.{name}"] = np.array([dtype == torch.bfloat16])
        for name, array in self._plain_tensors().items():
            if name not in self._first_attributes or not np.array_equal(array, self._first_attributes[name]):
                state[f"attribute.{name}"] = array
        return state | prefixed(_as_arrays(_changes(self._numbers(), self._first_numbers)), "number.")

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state. A process that the run did not have before gets the first one's."""
        method_arrays = section(state, "method.")
        policy_is_apart = any(_is_within(name, ["policy"]) for name in method_arrays)
        networks = ("critic",) if policy_is_apart else _NETWORKS
        method_arrays |= {name: array for name, array in state.items() if _is_within(name, networks)}
        method_arrays |= section(state, f"process.{self._cluster.process_rank}.")

        remade = {name: mark for name, mark in section(state, "remade.").items() if name in method_arrays}
        has_started = _STARTED in state
        if has_started and self._lacks_modules_for(method_arrays, set(remade)):
            self.start()
        self.has_started = has_started
        for name, (is_bfloat16,) in remade.items():
            saved = torch.tensor(method_arrays[name])
            self._replace_buffer(name, saved.bfloat16() if is_bfloat16 else saved)
        try:
            load_arrays(self._method, method_arrays, "network or method than the run was started with")
        except SpadesError as error:
            advice = "keep its method and the settings that size it, or start a new run from this one with init"
            raise SpadesError(f"{error}: {advice}") from None

        for name, (flag,) in section(state, "requires_grad.").items():
            self._method.get_parameter(name).requires_grad_(bool(flag))
        for name, number in self._of_this_process(state, "number").items():
            setattr(self._method, name, number.item())
        for name, array in self._of_this_process(state, "attribute").items():
            setattr(self._method, name, torch.tensor(array).to(self._cluster.device))

    def _of_this_process(self, state: Tensors, kind: str) -> Tensors:
        return section(state, f"{kind}.0.") | section(state, f"{kind}.{self._cluster.process_rank}.")

    def _lacks_modules_for(self, saved: Tensors, buffer_names: set[str]) -> bool:
        """Whether `start` must run again, to make something that was saved and that `__init__` did not make.

        One of the `buffer_names` does not count if its module exists, since `_replace_buffer` can register it.
        """
        modules = dict(self._method.named_modules(remove_duplicate=False))
        missing_names = saved.keys() - self._first_forms.keys()
        return any(name not in buffer_names or name.rpartition(".")[0] not in modules for name in missing_names)

    def _replace_buffer(self, name: str, saved: Tensor) -> None:
        module_name, _, buffer_name = name.rpartition(".")
        module = dict(self._method.named_modules(remove_duplicate=False)).get(module_name)
        if module is not None:
            module.register_buffer(buffer_name, saved.to(self._cluster.device))
