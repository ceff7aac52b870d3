"""Safetensors files that carry a format, a version and a checksum. Nothing in them is ever executed."""

import hashlib
import json
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from spades_env.errors import SpadesError, brief
from spades_env.files import FilePath, open_file, write_file

Tensors = dict[str, np.ndarray]


def _checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def write_tensors(path: FilePath, kind: str, version: int, tensors: Tensors, details: dict[str, Any]) -> None:
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    metadata = {"format": f"spades-{kind}", "format_version": str(version), "sha256": _checksum(tensors)}
    write_file(path, save(tensors, metadata | {name: json.dumps(value) for name, value in details.items()}))


def read_tensors(path: FilePath, kind: str, version: int, max_bytes: int) -> tuple[Tensors, dict[str, Any]]:
    with open_file(path) as file:
        if file.seek(0, 2) > max_bytes:
            raise SpadesError(f"{path} is larger than the limit of {max_bytes >> 20} MB for a {kind}")
        file.seek(0)
        data = file.read()
    try:
        tensors = load(data)
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__") or {}
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise SpadesError(f"{path} is damaged, or is not a safetensors {kind}") from None
    if metadata.pop("format", None) != f"spades-{kind}":
        raise SpadesError(f"{path} is not a Spades {kind}")
    if (found := metadata.pop("format_version", None)) != str(version):
        raise SpadesError(f"{path} has format version {brief(found)}, and this release reads {version}: upgrade")
    if metadata.pop("sha256", None) != _checksum(tensors):
        raise SpadesError(f"{path} is damaged: its weights do not match their checksum")
    try:
        return tensors, {name: json.loads(value) for name, value in metadata.items()}
    except (ValueError, RecursionError):
        raise SpadesError(f"{path} is damaged: its metadata is not JSON") from None
