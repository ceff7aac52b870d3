"""A module as one ONNX file, from the environment's raw observation and mask to scores for its raw actions."""

import json
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from torch import nn

from spades_agents.neural.foreign_policy import ONNX_VERSION, OnnxPolicy
from spades_agents.neural.sound_bids import PENALTY, bid_actions, unsound_bids
from spades_env.compiled.graph import Graph, Value
from spades_env.errors import SpadesError, fault
from spades_env.views.canonical.twin import Twin
from spades_env.views.view import LadderView, View, get_view
from spades_train.networks.checks import sample_games
from spades_train.networks.replica import Acting

ILLEGAL_SCORE = -1e9
REDUNDANT_SCORE = -1e4
"""For a legal card that plays just like one that is offered."""
_PREFIX = "network/"
_CHECKED = 48


def _trace(network: Acting, view: View) -> onnx.ModelProto:
    quiet = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            # Unoptimised, so that the weights keep their names and can be replaced.
            program: Any = torch.onnx.export(
                network,
                (torch.zeros(3, view.size),),
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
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
    return model


def _wrap(network: onnx.ModelProto, view: View, sound_bids: bool, metadata: dict[str, str]) -> onnx.ModelProto:
    """Puts the view before the network, and the way back to raw actions after it."""
    graph, raw = Graph(), get_view("raw", view.rules)
    observation = Value(graph, "observation", (raw.size,))
    mask = Value(graph, "action_mask", (raw.actions,)).cast(TensorProto.FLOAT)
    twin = Twin(view, observation, mask) if isinstance(view, LadderView) else None
    features = twin.features() if twin else observation
    graph.nodes += [helper.make_node("Identity", [features.name], [network.graph.input[0].name]), *network.graph.node]
    scores = Value(graph, network.graph.output[0].name, (view.actions,))
    scores, offered = twin.raw_scores(scores) if twin else (scores, mask)
    if sound_bids:
        to_actions = bid_actions(view.rules)[:, None] == np.arange(raw.actions)
        penalties = unsound_bids(view.rules, observation, mask).reshape(1, -1) @ (PENALTY * to_actions)
        scores = scores - penalties.reshape(-1)
    # However low the network's scores are, its best move must come out on top.
    best = offered.choose(scores, -1e30).max()
    scores = (scores - (best < REDUNDANT_SCORE / 2) * best).at_least(REDUNDANT_SCORE + 1)
    scores = mask.choose(offered.choose(scores, REDUNDANT_SCORE), ILLEGAL_SCORE)
    graph.nodes.append(helper.make_node("Identity", [scores.name], ["scores"]))
    inputs = [
        helper.make_tensor_value_info("observation", TensorProto.FLOAT, ["batch", raw.size]),
        helper.make_tensor_value_info("action_mask", TensorProto.INT8, ["batch", raw.actions]),
    ]
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", raw.actions])]
    used = {name for node in graph.nodes for name in node.input}
    constants = [constant for constant in graph.constants if constant.name in used]
    whole = helper.make_graph(graph.nodes, "spades", inputs, outputs, [*constants, *network.graph.initializer])
    model = helper.make_model(whole, opset_imports=network.opset_import, ir_version=network.ir_version)
    model.functions.extend(network.functions)
    details = {"format_version": ONNX_VERSION, "rules": view.rules.to_dict(), "action_names": raw.action_names}
    details["view"] = view.name
    helper.set_model_props(model, {key: json.dumps(value) for key, value in details.items()} | metadata)
    return model


class Exporter:
    """Tracing takes seconds, so a module that is still learning is traced once and only its weights are replaced."""

    def __init__(self, view: View, sound_bids: bool, metadata: dict[str, str]) -> None:
        self._sound_bids, self._metadata = sound_bids, metadata
        self._view, self._games = view, sample_games(view.rules, _CHECKED)
        self._model: onnx.ModelProto | None = None

    def export(self, network: Acting) -> OnnxPolicy:
        """`network` is on the CPU and in eval mode. The file is checked against it."""
        if self._model is not None:
            weights = dict(network.named_parameters(remove_duplicate=False)) | dict(network.named_buffers())
            for stored in self._model.graph.initializer:
                if (weight := weights.get(stored.name.removeprefix(_PREFIX))) is not None:
                    stored.CopyFrom(numpy_helper.from_array(weight.detach().numpy(), stored.name))
            if self._agrees(policy := OnnxPolicy(self._model.SerializeToString(), "the export"), network):
                return policy
        self._model = _wrap(_trace(network, self._view), self._view, self._sound_bids, self._metadata)
        try:
            agrees = self._agrees(policy := OnnxPolicy(self._model.SerializeToString(), "the export"), network)
        except SpadesError as error:
            cause = fault(error.__cause__ or error.__context__ or error)
            raise SpadesError(
                f"the policy cannot be exported to ONNX, as onnxruntime cannot run it: {cause}"
            ) from error
        if not agrees:
            raise SpadesError("the policy cannot be exported to ONNX: in eval mode, the file and the module disagree")
        return policy

    def _agrees(self, policy: OnnxPolicy, network: nn.Module) -> bool:
        seen, raw = self._view.observe(self._games), policy.view.observe(self._games)
        with torch.no_grad():
            own = network(torch.from_numpy(seen.observation)).numpy()
        found = np.take_along_axis(policy.scores(*raw[:2]), seen.raw_action.astype(int) * seen.action_mask, axis=1)
        policy.scores(raw.observation[:1], raw.action_mask[:1])  # The size of the batch must be free.
        compared = seen.action_mask.view(bool) & (own > REDUNDANT_SCORE / 2)
        found += PENALTY * self._sound_bids * (found < own - PENALTY / 2)
        return bool(np.allclose(found[compared], own[compared], rtol=0.01, atol=0.01))
