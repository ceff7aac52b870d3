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
"""The newest version of each kind of file."""
Tensors = dict[str, np.ndarray]
_MOST_VERSION_DIGITS = 9


class Stored(NamedTuple):
    """What a file holds. The `details` are the JSON values of its metadata."""

    kind: str
    version: int
    tensors: Tensors
    details: dict[str, Any]


def section(tensors: Tensors, prefix: str) -> Tensors:
    """The tensors whose names start with the prefix, named without it."""
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}


def prefixed(tensors: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The tensors with the prefix before each name."""
    return {prefix + name: array for name, array in tensors.items()}


def as_layers(tensors: Tensors) -> Layers:
    """The layers in the `state_dict` of a built-in network."""
    layers = []
    for index in range((len(tensors) + 1) // 2):  # Rounded up, so that a missing tensor is noticed.
        weight = tensors[f"layers.{index}.weight"]
        bias = tensors[f"layers.{index}.bias"]
        layers.append((weight.astype(np.float32), bias.astype(np.float32)))
    return layers


def as_tensors(layers: Layers) -> Tensors:
    """The `state_dict` of a built-in network with these layers."""
    tensors = {}
    for index, (weight, bias) in enumerate(layers):
        tensors[f"layers.{index}.weight"] = np.ascontiguousarray(weight)
        tensors[f"layers.{index}.bias"] = np.ascontiguousarray(bias)
    return tensors


def checksum(tensors: Tensors) -> str:
    """The SHA-256 of the tensors' names and bytes."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(path: FilePath, kind: str, tensors: Tensors, details: dict[str, Any]) -> None:
    """Writes a file in the newest version of its `kind`. Each of the `details` must be fit for JSON."""
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {"format": f"spades-{kind}", "format_version": str(VERSIONS[kind]), "sha256": checksum(tensors)}
    metadata |= {name: json.dumps(value) for name, value in details.items()}
    write_file(path, save(tensors, metadata))


def read_tensors(path: FilePath, kinds: Sequence[str], max_bytes: int) -> Stored:
    """A file of one of these kinds, in the version that it was written in."""
    check_size(path, max_bytes)
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, OSError, TypeError, ValueError, AttributeError):
        raise SpadesError(f"{path} is damaged, or is not a safetensors {kinds[0]}") from None
    kinds_by_format = {f"spades-{kind}": kind for kind in kinds}
    kind = kinds_by_format.get(metadata.pop("format", ""))
    if kind is None:
        raise SpadesError(f"{path} is not a Spades {kinds[0]}")
    version_text = metadata.pop("format_version", "")
    stated_version = int(version_text[:_MOST_VERSION_DIGITS]) if version_text.isdecimal() else None
    version = check_version(str(path), stated_version, VERSIONS[kind])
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
        cause = f"no {error}" if isinstance(error, KeyError) else error
        raise SpadesError(f"{path} is damaged: {cause}") from None
