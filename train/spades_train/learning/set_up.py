"""Making the parts of a learner from a config."""

import os
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from spades_env.errors import SpadesError, brief, fault
from spades_train.config import Config, with_section
from spades_train.methods.base import Method
from spades_train.methods.dmc import DeepMonteCarlo
from spades_train.methods.mmd import MagneticMirrorDescent
from spades_train.methods.nfsp import FictitiousSelfPlay
from spades_train.methods.playouts import PlayoutMethod
from spades_train.methods.ppo import PPO
from spades_train.methods.settings import Settings
from spades_train.methods.watch import Watch
from spades_train.networks.built_in import Stack
from spades_train.networks.checks import imported
from spades_train.networks.hardware import HOST, Hardware
from spades_train.networks.model import Model
from spades_train.networks.optimizer import Optimizer, rate_scales
from spades_train.rollout.rewards import RewardOfGames, built_in_reward, checked_rewards
from spades_train.rollout.threads import Threads
from spades_train.run.threads import library_threads

MAX_DEFAULT_THREADS = 4
"""On a CPU. More add little there, since each needs the interpreter between one product and the next."""
BUILT_IN_METHODS = {
    "ppo": PPO,
    "playouts": PlayoutMethod,
    "dmc": DeepMonteCarlo,
    "mmd": MagneticMirrorDescent,
    "nfsp": FictitiousSelfPlay,
    "watch": Watch,
}


def wants_bfloat16(config: Config) -> bool:
    """Whether to train in bfloat16. By default that is wherever the hardware multiplies in it."""
    if config.precision != "auto":
        return config.precision == "bfloat16"
    if config.device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def set_precision(config: Config, model: Model, bfloat16: bool) -> None:
    """Has the policy and the critic give float32, so that no method need know the precision."""
    if bfloat16:
        model.policy.register_forward_hook(_outputs_as_float32)
        model.critic.register_forward_hook(_outputs_as_float32)
    elif config.precision == "bfloat16":
        raise SpadesError("your network fails under bfloat16 autocast: set precision to auto or float32")


def _outputs_as_float32(_module: nn.Module, _inputs: Any, outputs: Tensor) -> Tensor:
    return outputs.float()


def thread_count(config: Config, cores: int) -> int:
    """The threads of one process. By default, the processes on a machine share its cores evenly."""
    if config.threads:
        return config.threads
    processes_here = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    cores_a_process = max(cores // processes_here, 1)
    return cores_a_process if config.device == "cuda" else min(cores_a_process, MAX_DEFAULT_THREADS)


def make_hardware(
    method: Method, device: torch.device, bfloat16: bool, thread_count: int, stack: ExitStack
) -> Hardware:
    """Starts the threads, which `stack` closes, and decides whether they may call the networks."""
    has_built_in_networks = isinstance(method.policy, Stack) and isinstance(method.critic, Stack)
    splits_networks = device == HOST and method.stateless and has_built_in_networks
    torch_splits_products = device == HOST and not splits_networks
    stack.enter_context(library_threads(thread_count if torch_splits_products else 1))

    def prepare_thread() -> None:
        if device.type == "cuda":
            torch.cuda.set_device(device)  # A new thread would otherwise use the first GPU, whatever the rank.
        if splits_networks:
            torch.set_num_threads(1)

    threads = stack.enter_context(closing(Threads(thread_count, prepare_thread)))
    return Hardware(device, bfloat16, threads, splits_networks)


def _method_class(config: Config, given: Any) -> type[Method]:
    method_class = BUILT_IN_METHODS.get(config.method) or imported("method", config.method, given)
    if not (isinstance(method_class, type) and issubclass(method_class, Method)):
        raise SpadesError(f"a method is a subclass of spades_train.Method, not {brief(method_class)}")
    if not (isinstance(method_class.Settings, type) and issubclass(method_class.Settings, Settings)):
        raise SpadesError(f"{method_class.__name__}.Settings must be a subclass of spades_train.Settings")
    return method_class


def with_method_settings(config: Config, given: Any) -> Config:
    """The config with every setting of its method, and no other's. `given` is as for `make_method`."""
    settings = _method_class(config, given).Settings.of(config.settings)
    try:
        return with_section(config, "settings", settings.model_dump(mode="json"))
    except (ValueError, TypeError) as error:
        raise SpadesError(f"the method's settings cannot be stored as JSON: {fault(error)}") from error


def make_method(config: Config, model: Model, given: Any) -> Method:
    """The run's method. `given` is the class that was passed in Python, if any."""
    method_class = _method_class(config, given)
    try:
        return method_class(model.policy, model.critic, config)
    except Exception as error:
        raise SpadesError(
            f"the method could not be made from a policy, a critic and a config: {fault(error)}"
        ) from error


def make_reward(config: Config, model: Model, given: Any) -> RewardOfGames:
    """The run's reward, with its results checked. `given` is the function that was passed in Python, if any."""
    reward = given
    if config.reward.function:
        reward = imported("reward.function", config.reward.function, given)
    if reward is None:
        reward = partial(built_in_reward, config.reward.win_share)
    return partial(checked_rewards, reward, model.rules)


def make_optimizers(config: Config, model: Model, method: Method, bfloat16: bool) -> tuple[Optimizer, Optimizer]:
    """The optimizer of the method, which holds the policy and the critic, and the optimizer of the belief."""
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    scales = rate_scales(model, config)
    weight_decay = config.ppo.weight_decay
    return (
        Optimizer(dict(method.named_parameters()), scales, weight_decay, dtype),
        Optimizer(dict(model.belief.named_parameters("belief")), scales, weight_decay, dtype),
    )
