"""Policies that were made elsewhere: a function, or an ONNX file."""

import base64
import json
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from spades_agents.base import BotError
from spades_agents.neural.architectures import Layers
from spades_agents.neural.policy import MAX_BYTES, Policy, check_endgame, checked_belief
from spades_env.core.rules import Rules
from spades_env.errors import LaterVersionError, SpadesError, brief, check_version, fault, import_extra
from spades_env.files import FilePath, read_file, write_file
from spades_env.views.view import View, get_view

ONNX_VERSION = 1
Scores = Callable[[np.ndarray, np.ndarray], Any]

_ONE_AT_A_TIME = threading.RLock()


class ForeignPolicy:
    """It has no outlook on the game, so search uses the shipped chance. With no belief, search deals evenly."""

    sound_bids, endgame = False, 0

    def __init__(self, view: View) -> None:
        self.view, self.rules, self.runs = view, view.rules, view.runs
        self.outlook: Layers = []
        self.belief: Layers = []
        self.belief_view = view

    def _run(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        raise NotImplementedError

    def scores(self, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        try:
            answer = self._run(observation, action_mask.copy())
            scores = np.asarray(answer.detach().cpu().float() if hasattr(answer, "detach") else answer, np.float32)
        except Exception as error:
            raise BotError(f"the policy failed with {fault(error)}") from error
        if scores.shape != action_mask.shape:
            raise BotError(f"the policy gave scores of shape {scores.shape}, not {action_mask.shape}")
        if np.isnan(scores[action_mask.view(bool)]).any():
            raise BotError("the policy gave NaN as the score of a legal move")
        return scores


AnyPolicy = Policy | ForeignPolicy


class FunctionPolicy(ForeignPolicy):
    def __init__(self, view: View, function: Scores) -> None:
        super().__init__(view)
        self._function = function

    def _run(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        with _ONE_AT_A_TIME:  # The arena has threads, and the function may have state.
            return self._function(observation, action_mask)


def search_metadata(policy: Policy) -> dict[str, str]:
    """What a bot needs beside the graph, to search the last tricks as the policy does."""
    if not (policy.endgame and policy.belief):
        return {}
    belief = {name: np.ascontiguousarray(t) for name, t in policy.tensors().items() if name.startswith("belief.")}
    return {"endgame": str(policy.endgame), "belief": base64.b64encode(safetensors.numpy.save(belief)).decode()}


class OnnxPolicy(ForeignPolicy):
    """A graph from the raw observation and mask to raw scores. Any other view is inside it."""

    def __init__(self, data: bytes, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._data, self._name = data, name
        try:
            self._session = runtime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception:
            raise SpadesError(f"{name} is damaged, or is not an ONNX file") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        try:
            check_version(name, json.loads(metadata["format_version"]), ONNX_VERSION)
            super().__init__(get_view("raw", Rules.from_dict(json.loads(metadata["rules"]))))
            inner = get_view(json.loads(metadata.get("view", '"ladder-1"')), self.rules)
            self.runs, self.endgame = inner.runs, check_endgame(json.loads(metadata.get("endgame", "0")), self.rules)
            if self.endgame:
                tensors = safetensors.numpy.load(base64.b64decode(metadata["belief"]))
                self.belief, self.belief_view = checked_belief(inner, tensors), inner
        except LaterVersionError:
            raise
        except KeyError:
            raise SpadesError(f"{name} is not a Spades policy: write one with spades_train.export_module") from None
        except (ValueError, RecursionError, SafetensorError) as error:
            raise SpadesError(f"{name} is damaged: {error}") from None
        inputs = {given.name: given.shape[1:] for given in self._session.get_inputs()}
        if inputs != {"observation": [self.view.size], "action_mask": [self.view.actions]}:
            raise SpadesError(f"{name} takes {brief(inputs)}, which is not the raw observation and mask of its rules")

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxPolicy, (self._data, self._name)

    def _run(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        return self._session.run(["scores"], {"observation": observation, "action_mask": action_mask})[0]

    def save(self, path: FilePath) -> None:
        write_file(path, self._data)

    @classmethod
    def load(cls, path: FilePath) -> "OnnxPolicy":
        return cls(read_file(path, MAX_BYTES), str(path))
