"""Safetensors files that carry a format, a version and a checksum. Nothing in them is ever executed."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spades_agents.policy.layouts import Layers
from spades_env.errors import LaterVersionError, SpadesError, check_version
from spades_env.files import FilePath, check_size, write_file

VERSIONS = {"policy": 4, "checkpoint": 4}
Tensors = dict[str, np.ndarray]


class Stored(NamedTuple):
    kind: str
    version: int
    tensors: Tensors
    details: dict[str, Any]


def section(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}


def prefixed(tensors: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {prefix + name: array for name, array in tensors.items()}


def as_layers(tensors: Tensors) -> Layers:
    """From the `state_dict` of a built-in network."""
    return [
        (tensors[f"layers.{index}.weight"].astype(np.float32), tensors[f"layers.{index}.bias"].astype(np.float32))
        for index in range((len(tensors) + 1) // 2)
    ]


def as_tensors(layers: Layers) -> Tensors:
    return {
        f"layers.{index}.{part}": np.ascontiguousarray(tensor)
        for index, layer in enumerate(layers)
        for part, tensor in zip(("weight", "bias"), layer, strict=True)
    }


def checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(path: FilePath, kind: str, tensors: Tensors, details: dict[str, Any]) -> None:
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {"format": f"spades-{kind}", "format_version": str(VERSIONS[kind]), "sha256": checksum(tensors)}
    write_file(path, save(tensors, metadata | {name: json.dumps(value) for name, value in details.items()}))


def read_tensors(path: FilePath, kinds: Sequence[str], max_bytes: int) -> Stored:
    """A file of one of these kinds, in the version that it was written in."""
    check_size(path, max_bytes)
    try:
        with safe_open(path, "numpy") as file:
            metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, OSError, TypeError, ValueError, AttributeError):
        raise SpadesError(f"{path} is damaged, or is not a safetensors {kinds[0]}") from None
    if (kind := {f"spades-{kind}": kind for kind in kinds}.get(metadata.pop("format", ""))) is None:
        raise SpadesError(f"{path} is not a Spades {kinds[0]}")
    found = metadata.pop("format_version", "")
    version = check_version(str(path), int(found[:9]) if found.isdecimal() else None, VERSIONS[kind])
    if metadata.pop("sha256", None) != checksum(tensors):
        raise SpadesError(f"{path} is damaged: its weights do not match their checksum")
    with damage_to(path):
        return Stored(kind, version, tensors, {name: json.loads(value) for name, value in metadata.items()})


@contextmanager
def damage_to(path: FilePath) -> Iterator[None]:
    """Whatever goes wrong while a file's contents are used is put down to that file."""
    try:
        yield
    except LaterVersionError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError, SafetensorError) as error:
        raise SpadesError(f"{path} is damaged: {'no ' if isinstance(error, KeyError) else ''}{error}") from None
