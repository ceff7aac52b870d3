"""Features as bytes, and the whole-number arithmetic behind them."""

import numba
import numpy as np
import pytest

from spades_agents import SpadesVectorEnv, demonstrations
from spades_env import BatchEnv, Game, Rules, SpadesError, get_view
from spades_env.views.canonical.facts import FACTS, FAR
from spades_env.views.canonical.ramps import ramp_blocks, workspace, write_feature_bytes
from spades_train.rollout.privileged import PRIVILEGED, privileged_features


def same(feature_bytes, floats):
    return feature_bytes.dtype == np.uint8 and np.array_equal(feature_bytes, 64 * floats)


@pytest.mark.parametrize(("view", "rules"), [("canonical", "six-pairs"), ("history", "jokers"), ("ladder-1", "solo")])
def test_a_batchs_bytes_are_64_times_its_floats(view, rules):
    small, usual = (
        BatchEnv(9, rules, seed=1, view=view, dtype=dtype, max_hands=1, threads=2) for dtype in ("uint8", np.float32)
    )
    step, other, random = small.reset(), usual.reset(), np.random.default_rng(0)
    for _ in range(130):
        assert same(step.observation, other.observation) and same(small.mover_state(), usual.mover_state())
        actions = (step.action_mask * (1 + random.random(step.action_mask.shape))).argmax(axis=1)
        step, other = small.step(actions), usual.step(actions)
    assert same(small.final_observation(0), usual.final_observation(0))
    assert small.single_observation_space["observation"].contains(step.observation[0])


def test_so_are_a_vector_envs_and_demonstrations():
    small, usual = (
        SpadesVectorEnv(3, view="canonical", flat=True, episode="hand", dtype=dtype) for dtype in (np.uint8, "float32")
    )
    steps = small.reset(seed=0), usual.reset(seed=0)
    while "final_obs" not in steps[0][-1]:
        assert same(steps[0][0], steps[1][0]) and small.observation_space.contains(steps[0][0])
        steps = [env.step(env.action_masks().argmax(axis=1)) for env in (small, usual)]
    assert same(*(step[-1]["final_obs"][0] for step in steps))
    assert same(*(demonstrations(hands=3, dtype=dtype)["observation"] for dtype in ("uint8", "float32")))


@pytest.mark.parametrize(("view", "dtype"), [("raw", "uint8"), ("canonical", "float64"), ("canonical", None)])
def test_other_types_are_refused(view, dtype):
    with pytest.raises(SpadesError, match=f"dtype in the {view} view"):
        BatchEnv(1, view=view, dtype=dtype)


def test_every_ramp_has_its_plain_value_at_every_fact():
    @numba.njit
    def written(blocks, numbers, feature_bytes):
        write_feature_bytes(blocks, numbers, feature_bytes)

    random, six = np.random.default_rng(0), get_view("canonical", "six-pairs")
    for record, features in (FACTS, get_view().features), (FACTS, six.features), (PRIVILEGED, privileged_features(six)):
        blocks, (facts, numbers, feature_bytes) = ramp_blocks(record, features), workspace(record, len(features))
        numbers[:] = range(len(numbers))
        places = [facts[0][fact][entry] if low != high else 0 for fact, entry, low, high in features]
        low, gain = np.array([(feature.low, feature.gain) for feature in features], np.float32).T
        values, offsets = np.array([*range(-410, 560), -FAR, FAR]), random.integers(972, size=len(numbers))
        for shift in range(len(values)):
            numbers[:] = values.take(offsets + shift, mode="wrap")
            plain = np.floor(np.clip((numbers[places].astype(np.float32) - low) * gain, 0, 64))
            written(blocks, numbers, feature_bytes)
            assert np.array_equal(feature_bytes[: len(features)], plain)


@pytest.mark.parametrize(
    "option",
    [
        "blind_deficit",
        "nil_bonus",
        "blind_nil_bonus",
        "bag_limit",
        "bag_penalty",
        "boston_bonus",
        "hand_limit",
        "target",
    ],
)
def test_the_largest_amounts_do_not_wrap_round(option):
    large, *larger = (
        Game(Rules(**{option: n}), 0).observe(0, "canonical")["observation"] for n in (9000, 40_000, 65_536, 100_000)
    )
    assert all(np.array_equal(large, other) for other in larger)
