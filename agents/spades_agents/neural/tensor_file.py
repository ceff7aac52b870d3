"""Safetensors files that carry a format, a version and a checksum. Nothing in them is ever executed."""

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from spades_env.errors import SpadesError, check_version
from spades_env.files import FilePath, read_file, write_file

Tensors = dict[str, np.ndarray]


class Stored(NamedTuple):
    kind: str
    version: int
    tensors: Tensors
    details: dict[str, Any]


def section(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}


def _checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(path: FilePath, kind: str, version: int, tensors: Tensors, details: dict[str, Any]) -> None:
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {"format": f"spades-{kind}", "format_version": str(version), "sha256": _checksum(tensors)}
    write_file(path, save(tensors, metadata | {name: json.dumps(value) for name, value in details.items()}))


def read_tensors(path: FilePath, newest: dict[str, int], max_bytes: int) -> Stored:
    """`newest` has each kind of file that is wanted, with its last version."""
    data, wanted = read_file(path, max_bytes), next(iter(newest))
    try:
        tensors = load(data)
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise SpadesError(f"{path} is damaged, or is not a safetensors {wanted}") from None
    if (kind := {f"spades-{kind}": kind for kind in newest}.get(metadata.pop("format", None))) is None:
        raise SpadesError(f"{path} is not a Spades {wanted}")
    found = metadata.pop("format_version", "")
    version = check_version(str(path), int(found[:9]) if found.isdecimal() else None, newest[kind])
    if metadata.pop("sha256", None) != _checksum(tensors):
        raise SpadesError(f"{path} is damaged: its weights do not match their checksum")
    try:
        return Stored(kind, version, tensors, {name: json.loads(value) for name, value in metadata.items()})
    except (ValueError, RecursionError):
        raise SpadesError(f"{path} is damaged: its metadata is not JSON") from None
