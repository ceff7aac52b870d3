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
from spades_agents.policy.bid_guard import PENALTY
from spades_agents.policy.policy import Policy
from spades_env import get_view
from spades_env.errors import SpadesError, fault
from spades_env.views.view import View
from spades_train.networks.checks import sample_games

_PREFIX = "network/"
_CHECKED = 48


def _trace(network: nn.Module, view: View) -> onnx.ModelProto:
    quiet = logging.root.manager.disable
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
        logging.disable(quiet)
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


def _same(found: np.ndarray, own: np.ndarray, mask: np.ndarray) -> bool:
    compared = mask.view(bool) & (own > REDUNDANT_SCORE / 2)
    return bool(np.allclose(found[compared], own[compared], rtol=0.01, atol=0.01))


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
        games = sample_games(policy.rules, _CHECKED)
        seen = policy.view.observe(games)
        with torch.no_grad():
            own = network(torch.from_numpy(seen.observation)).numpy()
        if self._model is not None:
            weights = dict(network.named_parameters(remove_duplicate=False)) | dict(network.named_buffers())
            for stored in self._model.graph.initializer:
                if (weight := weights.get(stored.name.removeprefix(_PREFIX))) is not None:
                    stored.CopyFrom(numpy_helper.from_array(weight.detach().numpy(), stored.name))
            graph = OnnxNetwork(self._model.SerializeToString())
            if _same(graph(seen.observation, seen.action_mask), own, seen.action_mask):
                return replace(policy, scores=graph)

        self._model = _trace(network, policy.view)
        shown = get_view("raw", policy.rules).observe(games)
        try:
            policy = replace(policy, scores=OnnxNetwork(self._model.SerializeToString()))
            # The conventions would move a score to another card than the one that the module gave it to.
            whole = OnnxNetwork(data := onnx_bytes(replace(policy, card_conventions=False)))
            found = np.take_along_axis(whole(*shown[:2]), seen.raw_action.astype(int) * seen.action_mask, axis=1)
            read_onnx(data, "the file").scores(seen.observation[:1], seen.action_mask[:1])  # Any size of batch must do.
        except Exception as error:
            cause = fault(error.__cause__ or error)
            raise SpadesError(
                f"the policy cannot be exported to ONNX, as onnxruntime cannot run it: {cause}"
            ) from error
        guarded = policy.sound_bids & (found < own - PENALTY / 2)
        if not _same(np.where(guarded, own, found), own, seen.action_mask):
            raise SpadesError("the policy cannot be exported to ONNX: in eval mode, the file and the module disagree")
        return policy
