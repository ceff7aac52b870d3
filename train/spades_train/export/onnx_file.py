"""Tracing a module into an ONNX graph, and checking the file against it."""

import logging
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper
from torch import nn

from spades_agents.formats.onnx_file import (
    NETWORK_INPUT,
    NETWORK_OUTPUT,
    OPSET,
    REDUNDANT_SCORE,
    OnnxNetwork,
    batch_of,
    onnx_bytes,
    read_onnx,
)
from spades_agents.policy.bid_filter import PENALTY
from spades_agents.policy.policy import Policy
from spades_env import get_view
from spades_env.errors import SpadesError, fault
from spades_env.views.view import Encoded, View
from spades_train.networks.checks import sample_games

_PREFIX = "network/"
_CHECKED_POSITIONS = 48
_TOLERANCE = 0.01


def _trace(network: nn.Module, view: View) -> onnx.ModelProto:
    disabled_level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            # Unoptimised, so that the weights keep their names and can be replaced.
            program: Any = torch.onnx.export(
                network,
                (torch.zeros(3, view.size, dtype=torch.float32),),
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise SpadesError(f"the policy cannot be exported to ONNX: {cause}") from error
    finally:
        logging.disable(disabled_level)
    model = compose.add_prefix(program.model_proto, _PREFIX, rename_functions=False)
    for nodes in (model.graph.node, *(function.node for function in model.functions)):
        for node in nodes:
            del node.metadata_props[:]  # stack traces, which name the exporting machine's folders
    graph = model.graph
    graph.node.insert(0, helper.make_node("Identity", [NETWORK_INPUT], [graph.input[0].name]))
    graph.node.append(helper.make_node("Identity", [graph.output[0].name], [NETWORK_OUTPUT]))
    graph.input[0].CopyFrom(batch_of(NETWORK_INPUT, view.size))
    graph.output[0].CopyFrom(batch_of(NETWORK_OUTPUT, view.actions))
    return model


def _agree(graph_scores: np.ndarray, module_scores: np.ndarray, mask: np.ndarray) -> bool:
    """Whether they are close for each legal action, apart from any that the module itself rules out."""
    compared = mask.view(bool) & (module_scores > REDUNDANT_SCORE / 2)
    return bool(np.allclose(graph_scores[compared], module_scores[compared], rtol=_TOLERANCE, atol=_TOLERANCE))


def _replace_weights(model: onnx.ModelProto, network: nn.Module) -> None:
    weights = dict(network.named_parameters(remove_duplicate=False)) | dict(network.named_buffers())
    for stored in model.graph.initializer:
        weight = weights.get(stored.name.removeprefix(_PREFIX))
        if weight is not None:
            stored.CopyFrom(numpy_helper.from_array(weight.detach().numpy(), stored.name))


def _scores_of_the_file(policy: Policy, games: np.ndarray, seen: Encoded) -> np.ndarray:
    """The whole file's score for each action of the view, in these games."""
    # The conventions would move a score to another card than the one that the module gave it to.
    data = onnx_bytes(replace(policy, card_conventions=False))
    raw = get_view("raw", policy.rules).observe(games)
    raw_scores = OnnxNetwork(data)(raw.observation, raw.action_mask)
    read_onnx(data, "the file").scores(seen.observation[:1], seen.action_mask[:1])  # Any size of batch must do.
    raw_actions = np.where(seen.action_mask, seen.raw_action, 0)
    return np.take_along_axis(raw_scores, raw_actions, axis=1)


class Exporter:
    """Tracing takes seconds, so a module that is still learning is traced once and only its weights are replaced."""

    def __init__(self) -> None:
        self._model: onnx.ModelProto | None = None

    def export(self, network: nn.Module, policy: Policy) -> Policy:
        """The policy with a graph of `network` as its scoring function. That is on the CPU and in eval mode."""
        # Whatever the program's default device is, the tensors that the module and the tracer make must join it there.
        with torch.device("cpu"):
            return self._export(network, policy)

    def _export(self, network: nn.Module, policy: Policy) -> Policy:
        games = sample_games(policy.rules, _CHECKED_POSITIONS)
        seen = policy.view.observe(games)
        with torch.no_grad():
            module_scores = network(torch.from_numpy(seen.observation)).numpy()
        if self._model is not None:
            _replace_weights(self._model, network)
            graph = OnnxNetwork(self._model.SerializeToString())
            if _agree(graph(seen.observation, seen.action_mask), module_scores, seen.action_mask):
                return replace(policy, scores=graph)

        self._model = _trace(network, policy.view)
        try:
            policy = replace(policy, scores=OnnxNetwork(self._model.SerializeToString()))
            file_scores = _scores_of_the_file(policy, games, seen)
        except Exception as error:
            cause = fault(error.__cause__ or error)
            raise SpadesError(
                f"the policy cannot be exported to ONNX, as onnxruntime cannot run it: {cause}"
            ) from error
        if policy.sound_bids:
            filtered = file_scores < module_scores - PENALTY / 2
            file_scores = np.where(filtered, module_scores, file_scores)
        if not _agree(file_scores, module_scores, seen.action_mask):
            raise SpadesError("the policy cannot be exported to ONNX: in eval mode, the file and the module disagree")
        return policy
