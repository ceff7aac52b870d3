"""TorchRL's PPO with masks, on the vector environment, which pays its seat all that it earns between turns."""

import torch
from report import report, steps_wanted
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from spades_agents import SpadesVectorEnv

GAMES, STEPS, MINIBATCH, EPOCHS = 256, 14, 512, 2  # a seat decides 14 times in a hand

torch.manual_seed(0)
# Flat, because GymWrapper fails on a vector environment's final Dict observation. It finds the mask in the info.
games = SpadesVectorEnv(GAMES, partner="normal", opponents="easy", episode="hand", flat=True)
env = GymWrapper(games, categorical_action_encoding=True)
env.set_seed(0)
inputs, actions = games.single_observation_space.shape[0], int(games.single_action_space.n)
scorer = MLP(inputs, actions, num_cells=[128, 128])
actor = ProbabilisticActor(
    TensorDictModule(scorer, ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=lambda logits, mask: MaskedCategorical(logits, mask=mask.bool()),
    return_log_prob=True,
)
critic = ValueOperator(MLP(inputs, 1, num_cells=[128, 128]))
advantage = GAE(gamma=1.0, lmbda=0.9, value_network=critic)
objective = ClipPPOLoss(actor, critic, entropy_coeff=0.01, normalize_advantage=True)
optimizer = torch.optim.Adam(objective.parameters(), 1e-3)


@torch.no_grad()
def act(seen):
    illegal = torch.tensor(seen["action_mask"]) == 0
    return scorer(torch.tensor(seen["observation"])).masked_fill(illegal, -torch.inf).argmax(1).numpy()


report("before", act)
for _ in range(max(steps_wanted(1_000_000) // (GAMES * STEPS), 1)):
    with torch.no_grad():
        data = advantage(env.rollout(STEPS, actor, break_when_any_done=False)).reshape(-1)
    assert not data["next", "illegal"].any()
    for _ in range(EPOCHS):
        for chosen in torch.randperm(len(data)).split(MINIBATCH):
            losses = objective(data[chosen])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
report("after", act)
