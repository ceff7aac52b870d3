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
| `method_started` | whether `start` has run |
| `resized.*` | an empty mark for each buffer that has not kept the shape with which `__init__` made it |
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.formats.tensor_file import Tensors, prefixed, section
from spades_env.errors import SpadesError, brief, instance
from spades_train.learning.checked_hooks import call_hook
from spades_train.methods.base import Method
from spades_train.networks.built_in import arrays, load_arrays
from spades_train.run.cluster import Cluster

_NETWORKS = ("policy", "critic")
_STARTED = "method_started"


def _is_within(name: str, modules: Any) -> bool:
    """Whether the name is one of these, or that of something inside one of them."""
    return any(name == module or name.startswith(f"{module}.") for module in modules)


class MethodState:
    """Starts a method, and shares, saves and restores its state. Every process must make the same calls."""

    def __init__(self, method: Method, cluster: Cluster) -> None:
        self._method = method
        self._cluster = cluster
        self.has_started = False
        self._first_shapes = {name: tensor.shape for name, tensor in method.state_dict().items()}
        self._parameter_names = self._current_parameter_names()
        cluster.share(method.state_dict().values())

    def _current_parameter_names(self) -> set[str]:
        return {name for name, _ in self._method.named_parameters(remove_duplicate=False)}

    def start(self) -> None:
        """Runs the method's `start`. Any parameters that it adds begin alike in every process."""
        with torch.no_grad():
            call_hook(self._method, "start")
        self._method.to(self._cluster.device)
        self._cluster.share(parameter for parameter in self._method.parameters() if parameter.requires_grad)
        self._parameter_names = self._current_parameter_names()
        self.has_started = True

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
        """The arrays in the table above."""
        method_arrays = arrays(self._method)
        exported = self.exported()
        networks = _NETWORKS if exported is self._method.policy else ("critic",)
        state = prefixed(arrays(exported), "policy.")
        for name, array in method_arrays.items():
            state[name if _is_within(name, networks) else f"method.{name}"] = array

        own_names = [name for name in self._untrained_tensors() if not _is_within(name, _NETWORKS)]
        own_states = self._cluster.gather({name: method_arrays[name] for name in own_names})
        for process_rank, own_state in enumerate(own_states):
            if process_rank > 0:
                state |= prefixed(own_state, f"process.{process_rank}.")
            for name, array in own_state.items():
                if array.shape != self._first_shapes.get(name):
                    state[f"resized.{name}"] = np.zeros(0)
        state[_STARTED] = np.array([self.has_started])
        return state

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state. A process that the run did not have before gets the first one's."""
        method_arrays = section(state, "method.")
        policy_is_apart = any(_is_within(name, ["policy"]) for name in method_arrays)
        networks = ("critic",) if policy_is_apart else _NETWORKS
        method_arrays |= {name: array for name, array in state.items() if _is_within(name, networks)}
        method_arrays |= section(state, f"process.{self._cluster.process_rank}.")

        resized_names = section(state, "resized.").keys() & method_arrays.keys()
        has_started = _STARTED in state and bool(state[_STARTED][0])
        if has_started and self._lacks_modules_for(method_arrays, resized_names):
            self.start()
        self.has_started = has_started
        for name in resized_names:
            self._resize_buffer(name, method_arrays[name])
        load_arrays(self._method, method_arrays, "network or method than the run was started with")

    def _lacks_modules_for(self, saved: Tensors, buffer_names: set[str]) -> bool:
        """Whether the saved state has more than `__init__` made, other than buffers of modules that it did make."""
        modules = dict(self._method.named_modules(remove_duplicate=False))
        missing_names = saved.keys() - self._first_shapes.keys()
        return any(name not in buffer_names or name.rpartition(".")[0] not in modules for name in missing_names)

    def _resize_buffer(self, name: str, saved: np.ndarray) -> None:
        module_name, _, buffer_name = name.rpartition(".")
        module = dict(self._method.named_modules(remove_duplicate=False)).get(module_name)
        if module is not None and name not in self._parameter_names:
            module.register_buffer(buffer_name, torch.tensor(saved).to(self._cluster.device))
