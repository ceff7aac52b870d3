"""A policy as one ONNX file, from the environment's raw observation and mask to scores for its raw actions.

The view, the bid filter and the card conventions are wrapped round the network. Python takes the network out again,
and plays it as it does any other.
"""

import base64
import hashlib
import json
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper
from onnx.utils import Extractor

from spades_agents.formats.feature_names import InputNames, belief_inputs, check_inputs, matched_belief, view_with
from spades_agents.formats.graph import Graph, Value
from spades_agents.formats.legacy import upgraded_onnx
from spades_agents.formats.tensor_file import Tensors, as_layers, as_tensors, damage_to
from spades_agents.formats.view_graph import ViewGraph
from spades_agents.policy.bid_filter import PENALTY, unsound_bids
from spades_agents.policy.bidder import bid_actions
from spades_agents.policy.policy import PLAY_SETTINGS, Policy, checked_scores
from spades_agents.policy.rule_row import ROW_SIZE, named_numbers, rule_row
from spades_env import Rules, get_view
from spades_env.errors import SpadesError, brief, check_version, fault, instance
from spades_env.views.view import CanonicalView, View

ONNX_VERSION = 3
IR_VERSION, OPSET = 9, 20
"""The newest that onnxruntime 1.17 reads, which is the one that phones bundle."""
NETWORK_INPUT, NETWORK_OUTPUT = "network_input", "network_output"
_POLICY_FIELDS = ("covers", *PLAY_SETTINGS)
_DETAILS = ("rules", "view", "view_rules", "feature_names", "belief_view", "belief_feature_names", *_POLICY_FIELDS)
_BELOW_ANY_SCORE = -1e30
_ONLY_FATAL_ERRORS = 4
ILLEGAL_SCORE = -1e9
REDUNDANT_SCORE = -1e4
"""For a legal card that plays just like one that is offered."""


class OnnxNetwork:
    """The scoring function of a graph: a bare network, or a `whole` file."""

    def __init__(self, data: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_ERRORS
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
    """Declares a graph's input or output, which has rows of `size` numbers."""
    return helper.make_tensor_value_info(name, kind, ["batch", size])


def _encode(tensors: Tensors) -> str:
    return base64.b64encode(safetensors.numpy.save(tensors)).decode()


def _decode(text: str) -> Tensors:
    return safetensors.numpy.load(base64.b64decode(text))


def read_onnx(data: bytes, name: str) -> Policy:
    """The policy in the bytes of an ONNX file. A refusal calls the file `name`."""
    try:
        model = onnx.load_model_from_string(data)
    except Exception:
        raise SpadesError(f"{name} is damaged, or is not an ONNX file") from None
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if "format_version" not in metadata:
        raise SpadesError(f"{name} is not a Spades policy: write one with spades_train.export_module")
    with damage_to(name):
        version = check_version(name, json.loads(metadata["format_version"]), ONNX_VERSION)
        if version == 1:
            details, belief_tensors = upgraded_onnx(metadata, _decode)
        else:
            details = {key: json.loads(text) for key, text in metadata.items() if key in _DETAILS}
            belief_tensors = _decode(metadata["belief"]) if "belief" in metadata else {}
        rules = Rules.from_dict(details["rules"])
        view_rules = Rules.from_dict(details.get("view_rules", details["rules"]))
        inputs = details.get("feature_names")
        view = view_with(details["view"], view_rules, inputs)
        graph = data if version == 1 else _network_in(model, inputs, view).SerializeToString()
        network = _checked_network(graph, view, rules)
        belief = None
        if belief_tensors:
            layers = as_layers(belief_tensors)
            belief = matched_belief(details["belief_view"], rules, layers, details.get("belief_feature_names"))
        fields = {key: details[key] for key in _POLICY_FIELDS if key in details}
        return Policy(view, network, rules, belief=belief, sha256=hashlib.sha256(data).hexdigest(), **fields)


def _network_in(model: onnx.ModelProto, inputs: InputNames | None, view: View) -> onnx.ModelProto:
    """The bare network of a file. If it reads other columns than the view has, a first node picks them by name."""
    network = Extractor(model).extract_model([NETWORK_INPUT], [NETWORK_OUTPUT])
    if inputs is None or inputs == [list(view.feature_names)]:
        return network
    (names,) = inputs
    graph = network.graph
    check_inputs(names, graph.input[0].type.tensor_type.shape.dim[1].dim_value)
    picked = f"picked_{len(graph.node)}"  # The number tells it from one that an earlier reading added.
    for node in graph.node:
        node.input[:] = [picked if given == NETWORK_INPUT else given for given in node.input]
    columns = np.array([view.feature_names.index(name) for name in names], np.int64)
    graph.initializer.append(numpy_helper.from_array(columns, f"{picked}_columns"))
    graph.node.insert(0, helper.make_node("Gather", [NETWORK_INPUT, f"{picked}_columns"], [picked], axis=1))
    graph.input[0].CopyFrom(batch_of(NETWORK_INPUT, view.size))
    del graph.value_info[:]  # It has the input's old shape.
    return network


def _checked_network(graph: bytes, view: View, rules: Rules) -> OnnxNetwork:
    try:
        network = OnnxNetwork(graph)
    except Exception as error:
        raise SpadesError(f"onnxruntime cannot run it: {fault(error)}") from error
    if network.whole:
        wanted = {"observation": [view.size], "action_mask": [view.actions]}
    else:
        wanted = {NETWORK_INPUT: [view.size]}
    if network.inputs != wanted or not view.shows(get_view(view.name, rules)):
        raise SpadesError(f"it takes {brief(network.inputs)}, which does not fit its rules")
    return network


def _less_for_unsound_bids(
    layout: Rules, rules: SimpleNamespace, observation: Value, mask: Value, scores: Value
) -> Value:
    to_actions = bid_actions(layout)[:, None] == np.arange(len(layout.action_names))
    penalties = unsound_bids(layout, observation, mask, rules).reshape(1, -1) @ (PENALTY * to_actions)
    return scores - penalties.reshape(-1)


def _final_scores(scores: Value, offered: Value, mask: Value) -> Value:
    """Puts offered actions above redundant ones, and those above illegal ones, however low the network's scores are."""
    best = offered.choose(scores, _BELOW_ANY_SCORE).max()
    too_low = best < REDUNDANT_SCORE / 2
    scores = (scores - too_low * best).at_least(REDUNDANT_SCORE + 1)
    return mask.choose(offered.choose(scores, REDUNDANT_SCORE), ILLEGAL_SCORE)


def wrap(network: onnx.ModelProto, policy: Policy, layout: Rules | None = None) -> onnx.ModelProto:
    """Puts the view before a graph from NETWORK_INPUT to NETWORK_OUTPUT, and the way back to raw actions after it.

    Args:
        network: It reads the policy's view, which may have more features and actions than the view of its rules.
        policy: The view and the settings, and without a `layout` the rules that the graph plays.
        layout: With this, the graph plays any rules that fit in it, and takes their `rule_row` as the input `rules`.
    """
    graph = Graph()
    view = policy.view
    raw_view = get_view("raw", layout or policy.rules)
    inputs = [batch_of("observation", raw_view.size), batch_of("action_mask", raw_view.actions, TensorProto.INT8)]
    observation = Value(graph, "observation", (raw_view.size,))
    mask = Value(graph, "action_mask", (raw_view.actions,)).cast(TensorProto.FLOAT)
    if layout is None:
        layout = policy.rules
        rules = named_numbers(graph.fixed(rule_row(policy.rules)))
    else:
        inputs.append(batch_of("rules", ROW_SIZE))
        rules = named_numbers(Value(graph, "rules", (ROW_SIZE,)))

    encoder = ViewGraph(view, layout, rules, observation, mask) if isinstance(view, CanonicalView) else None
    features = encoder.features() if encoder else observation
    graph.nodes += [helper.make_node("Identity", [features.name], [NETWORK_INPUT]), *network.graph.node]
    scores = Value(graph, NETWORK_OUTPUT, (view.actions,))

    if encoder:
        scores, offered = encoder.raw_scores(scores)
    else:
        scores = scores[[view.action_names.index(name) for name in layout.action_names]]
        offered = mask
    if policy.card_conventions:
        cards = encoder or ViewGraph(view.canonical, layout, rules, observation, mask)
        scores, offered = cards.by_convention(scores, offered)
    if policy.sound_bids:
        scores = _less_for_unsound_bids(layout, rules, observation, mask, scores)
    scores = _final_scores(scores, offered, mask)
    graph.nodes.append(helper.make_node("Identity", [scores.name], ["scores"]))

    used_names = {name for node in graph.nodes for name in node.input}
    constants = [constant for constant in graph.constants if constant.name in used_names]
    whole = helper.make_graph(
        graph.nodes,
        "spades",
        inputs=inputs,
        outputs=[batch_of("scores", raw_view.actions)],
        initializer=[*constants, *network.graph.initializer],
        value_info=[batch_of(NETWORK_INPUT, view.size), batch_of(NETWORK_OUTPUT, view.actions)],
    )
    return helper.make_model(
        whole, opset_imports=network.opset_import, ir_version=IR_VERSION, functions=network.functions
    )


def onnx_bytes(policy: Policy) -> bytes:
    """The ONNX file of a policy whose scoring function is an `OnnxNetwork`."""
    network = instance("the policy's network", policy.scores, OnnxNetwork)
    if network.whole:
        return network.data
    model = wrap(onnx.load_model_from_string(network.data), policy)
    details = {key: getattr(policy, key) for key in _POLICY_FIELDS}
    details |= {
        "format_version": ONNX_VERSION,
        "rules": policy.rules.to_dict(),
        "action_names": policy.rules.action_names,
        "view": policy.view.name,
        "view_rules": policy.view.rules.to_dict(),
        "feature_names": [policy.view.feature_names],
    }
    if policy.belief:
        details |= {"belief_view": policy.belief.reads, "belief_feature_names": belief_inputs(policy.belief)}
    metadata = {key: json.dumps(value) for key, value in details.items()}
    if policy.belief:
        metadata["belief"] = _encode(as_tensors(policy.belief.layers))
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
