"""The network of the stored run `run-v2-own`."""

from torch import nn


def make(spec):
    return nn.Sequential(nn.Linear(spec.inputs, 4), nn.ReLU(), nn.Linear(4, spec.actions))
