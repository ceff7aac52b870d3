"""A policy as one ONNX file, from the environment's observation and mask to scores for its actions."""

import json
import logging
import warnings

import torch
from torch import Tensor, nn

from spades_agents.neural.policy import Policy
from spades_env.files import FilePath, write_file
from spades_env.views.raw import observation_size
from spades_train.export import tensor_features
from spades_train.networks.residual import residual_forward

FORMAT_VERSION = 1


class WholePolicy(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.rules = policy.rules
        self.weights = [(torch.tensor(weight).contiguous(), torch.tensor(bias)) for weight, bias in policy.layers]

    def forward(self, observation: Tensor, action_mask: Tensor) -> Tensor:
        position = tensor_features.unpack(self.rules, observation, action_mask)
        slots = tensor_features.suit_slots(position)
        outputs = residual_forward(self.weights, tensor_features.inputs(self.rules, position, slots))
        return tensor_features.action_scores(position, slots, outputs, action_mask)


def export_onnx(policy: Policy, path: FilePath) -> None:
    rules = policy.rules
    example = (torch.zeros(3, observation_size(rules)), torch.zeros(3, len(rules.action_names), dtype=torch.int8))
    batch = {0: torch.export.Dim("batch")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            WholePolicy(policy).eval(),
            example,
            input_names=["observation", "action_mask"],
            output_names=["scores"],
            dynamic_shapes=(batch, batch),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which name the exporting machine's folders
    details = {"format_version": FORMAT_VERSION, "rules": rules.to_dict(), "action_names": rules.action_names}
    for key, value in details.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    write_file(path, model.SerializeToString())
