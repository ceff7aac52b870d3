"""A stand-in for a GPU. Its tensors are really on the CPU, but it keeps them apart from the host's as CUDA does.

Inside `standing_in()`, whatever is moved to DEVICE or made on it has its storage marked. An operation that mixes marked
and unmarked tensors fails, and every transfer and every wait for the device is counted.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
aten = torch.ops.aten
READS_A_RESULT = {aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.equal, aten.masked_select}
"""The operations for which the host must wait, since their result or its shape depends on the values."""
TAKES_INDICES = {aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}
"""These take indices that are on the host, too."""


@dataclass
class Traffic:
    waits: int = 0
    sent: list = field(default_factory=list)
    """The type and the shape of each tensor that was sent to the device."""
    is_transferring: bool = False


def is_on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "is_on_device", False)


def _mark(result):
    with torch._C.DisableTorchFunction():
        for tensor in _tensors(result):
            tensor.untyped_storage().is_on_device = True
    return result


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class _Operations(TorchDispatchMode):
    """Sees every operation, those of the backward pass too."""

    def __init__(self, traffic):
        super().__init__()
        self.traffic = traffic

    def __torch_dispatch__(self, operation, _types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        tensors = _tensors((arguments, options))
        if self.traffic.is_transferring or not any(map(is_on_device, tensors)):
            return result
        kind = operation.overloadpacket
        if kind in TAKES_INDICES:
            indices = _tensors(arguments[1])
            self.traffic.waits += any(index.dtype == torch.bool for index in indices)
            tensors = [arguments[0], *_tensors(arguments[2:])]
        if kind is aten.copy_:  # A copy may cross between the two.
            return result
        on_host = [tuple(tensor.shape) for tensor in tensors if tensor.dim() and not is_on_device(tensor)]
        assert not on_host, f"{operation} mixes the device's tensors with the host's, of shape {on_host}"
        self.traffic.waits += kind in READS_A_RESULT
        return _mark(result)


class _Transfers(TorchFunctionMode):
    """Sees the calls that name a device."""

    def __init__(self, traffic):
        super().__init__()
        self.traffic = traffic

    def __torch_function__(self, function, _types, arguments=(), options=None):
        options = options or {}
        name = getattr(function, "__name__", "")
        if function == torch.Tensor.device.__get__:
            return DEVICE if is_on_device(arguments[0]) else function(*arguments)
        if name in ("to", "cpu"):
            return self._move(function, arguments, options)
        if name in ("numpy", "tolist", "__array__") and is_on_device(arguments[0]):
            assert name == "tolist" or options.get("force"), "a tensor on the device is no NumPy array"
            self.traffic.waits += 1
        result = function(*arguments, **options)
        return _mark(result) if options.get("device") == DEVICE else result

    def _move(self, function, arguments, options):
        tensor = arguments[0]
        named = [value for value in (*arguments[1:], *options.values()) if isinstance(value, torch.device | str)]
        goes_to_device = DEVICE in named
        if not (named or function.__name__ == "cpu"):
            return function(*arguments, **options)
        if goes_to_device == is_on_device(tensor):
            dtypes = [value for value in (*arguments[1:], *options.values()) if isinstance(value, torch.dtype)]
            return tensor.to(*dtypes) if dtypes else tensor

        self.traffic.is_transferring = True
        moved = function(*arguments, **options).clone()
        self.traffic.is_transferring = False
        self.traffic.waits += not (goes_to_device and options.get("non_blocking"))
        if goes_to_device:
            self.traffic.sent.append((tensor.dtype, tuple(tensor.shape)))
            _mark(moved)
        return moved


@contextmanager
def standing_in():
    """Gives the `Traffic` of the calling thread."""
    traffic = Traffic()
    with _Transfers(traffic), _Operations(traffic):
        yield traffic
