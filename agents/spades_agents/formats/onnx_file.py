"""A policy as one ONNX file, from the environment's raw observation and mask to scores for its raw actions.

The view, the guard on bids and the card conventions are wrapped round the network. Python takes the network out again,
and plays it as it does any other.
"""

import base64
import hashlib
import json
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
from onnx import TensorProto, helper
from onnx.utils import Extractor

from spades_agents.formats.graph import Graph, Value
from spades_agents.formats.legacy import upgraded_onnx
from spades_agents.formats.tensor_file import Tensors, as_layers, as_tensors, damage_to
from spades_agents.formats.view_graph import ViewGraph
from spades_agents.policy.beliefs import make_belief
from spades_agents.policy.bid_guard import PENALTY, unsound_bids
from spades_agents.policy.bidder import bid_actions
from spades_agents.policy.policy import PLAY_SETTINGS, Policy, checked_scores
from spades_env import Rules, get_view
from spades_env.errors import SpadesError, brief, check_version, fault, instance
from spades_env.views.view import CanonicalView

ONNX_VERSION = 3
IR_VERSION, OPSET = 9, 20
"""The newest that onnxruntime 1.17 reads, which is the one that phones bundle."""
NETWORK_INPUT, NETWORK_OUTPUT = "network_input", "network_output"
_DETAILS = ("rules", "view", "view_rules", "belief_view", "covers", *PLAY_SETTINGS)
ILLEGAL_SCORE = -1e9
REDUNDANT_SCORE = -1e4
"""For a legal card that plays just like one that is offered."""


class OnnxNetwork:
    """The scoring function of a graph: a bare network, or a `whole` file."""

    def __init__(self, data: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self.data = data
        self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
        self.inputs = {given.name: given.shape[1:] for given in self._session.get_inputs()}
        self.whole = NETWORK_INPUT not in self.inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNetwork, (self.data,)

    def __call__(self, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        return checked_scores(self._run, observation, action_mask)

    def _run(self, observation: np.ndarray, action_mask: np.ndarray) -> Any:
        if self.whole:
            return self._session.run(["scores"], {"observation": observation, "action_mask": action_mask})[0]
        return self._session.run([NETWORK_OUTPUT], {NETWORK_INPUT: observation})[0]


def batch_of(name: str, size: int, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["batch", size])


def _decode(text: str) -> Tensors:
    return safetensors.numpy.load(base64.b64decode(text))


def read_onnx(data: bytes, name: str) -> Policy:
    try:
        model = onnx.load_model_from_string(data)
    except Exception:
        raise SpadesError(f"{name} is damaged, or is not an ONNX file") from None
    if "format_version" not in (metadata := {entry.key: entry.value for entry in model.metadata_props}):
        raise SpadesError(f"{name} is not a Spades policy: write one with spades_train.export_module")
    with damage_to(name):
        if check_version(name, json.loads(metadata["format_version"]), ONNX_VERSION) == 1:
            (details, belief), graph = upgraded_onnx(metadata, _decode), data
        else:
            details = {key: json.loads(text) for key, text in metadata.items() if key in _DETAILS}
            belief = _decode(metadata["belief"]) if "belief" in metadata else {}
            graph = Extractor(model).extract_model([NETWORK_INPUT], [NETWORK_OUTPUT]).SerializeToString()
        rules = Rules.from_dict(details["rules"])
        view = get_view(details["view"], Rules.from_dict(details.get("view_rules", details["rules"])))
        try:
            network = OnnxNetwork(graph)
        except Exception as error:
            raise SpadesError(f"onnxruntime cannot run it: {fault(error)}") from error
        wanted = (
            {"observation": [view.size], "action_mask": [view.actions]}
            if network.whole
            else {NETWORK_INPUT: [view.size]}
        )
        if network.inputs != wanted or not view.shows(get_view(view.name, rules)):
            raise SpadesError(f"it takes {brief(network.inputs)}, which does not fit its rules")
        return Policy(
            view,
            network,
            rules,
            belief=make_belief(details["belief_view"], rules, as_layers(belief)) if belief else None,
            sha256=hashlib.sha256(data).hexdigest(),
            **{key: details[key] for key in ("covers", *PLAY_SETTINGS) if key in details},
        )


def wrap(network: onnx.ModelProto, policy: Policy) -> onnx.ModelProto:
    """Puts the view before a graph from NETWORK_INPUT to NETWORK_OUTPUT, and the way back to raw actions after it."""
    graph, rules = Graph(), policy.rules
    view, raw_view = get_view(policy.view.name, rules), get_view("raw", rules)
    observation = Value(graph, "observation", (raw_view.size,))
    mask = Value(graph, "action_mask", (raw_view.actions,)).cast(TensorProto.FLOAT)
    encoder = ViewGraph(view, observation, mask) if isinstance(view, CanonicalView) else None
    features = encoder.features() if encoder else observation
    graph.nodes += [helper.make_node("Identity", [features.name], [NETWORK_INPUT]), *network.graph.node]
    scores = Value(graph, NETWORK_OUTPUT, (policy.view.actions,))[
        list(map(policy.view.action_names.index, view.action_names))
    ]
    scores, offered = encoder.raw_scores(scores) if encoder else (scores, mask)
    if policy.card_conventions:
        cards = encoder or ViewGraph(view.slotted, observation, mask)
        scores, offered = cards.by_convention(scores, offered)
    if policy.sound_bids:
        to_actions = bid_actions(rules)[:, None] == np.arange(raw_view.actions)
        scores = scores - (unsound_bids(rules, observation, mask).reshape(1, -1) @ (PENALTY * to_actions)).reshape(-1)
    # However low the network's scores are, its best move must come out on top.
    best = offered.choose(scores, -1e30).max()
    scores = (scores - (best < REDUNDANT_SCORE / 2) * best).at_least(REDUNDANT_SCORE + 1)
    scores = mask.choose(offered.choose(scores, REDUNDANT_SCORE), ILLEGAL_SCORE)
    graph.nodes.append(helper.make_node("Identity", [scores.name], ["scores"]))
    used = {name for node in graph.nodes for name in node.input}
    whole = helper.make_graph(
        graph.nodes,
        "spades",
        [batch_of("observation", raw_view.size), batch_of("action_mask", raw_view.actions, TensorProto.INT8)],
        [batch_of("scores", raw_view.actions)],
        [*(constant for constant in graph.constants if constant.name in used), *network.graph.initializer],
        value_info=[batch_of(NETWORK_INPUT, view.size), batch_of(NETWORK_OUTPUT, policy.view.actions)],
    )
    return helper.make_model(
        whole, opset_imports=network.opset_import, ir_version=IR_VERSION, functions=network.functions
    )


def onnx_bytes(policy: Policy) -> bytes:
    network = instance("the policy's network", policy.scores, OnnxNetwork)
    if network.whole:
        return network.data
    model = wrap(onnx.load_model_from_string(network.data), policy)
    details = {key: getattr(policy, key) for key in ("covers", *PLAY_SETTINGS)}
    details |= {
        "format_version": ONNX_VERSION,
        "rules": policy.rules.to_dict(),
        "action_names": policy.rules.action_names,
    }
    details |= {"view": policy.view.name, "view_rules": policy.view.rules.to_dict()}
    metadata = {key: json.dumps(value) for key, value in details.items()}
    if policy.belief:
        metadata["belief"] = base64.b64encode(safetensors.numpy.save(as_tensors(policy.belief.layers))).decode()
        metadata["belief_view"] = json.dumps(policy.belief.reads)
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
