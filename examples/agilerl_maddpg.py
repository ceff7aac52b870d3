"""AgileRL's MADDPG in its own training loop. This shows how to connect it, and is not tuned to play well."""

import argparse
from functools import partial

from agilerl.algorithms import MADDPG
from agilerl.components.replay_buffer import ReplayBuffer
from agilerl.training.train_multi_agent_off_policy import train_multi_agent_off_policy
from agilerl.vector.pz_async_vec_env import AsyncPettingZooVecEnv

import spades_env

# AgileRL reads masks only from the info, which is where `flat` puts them, and it draws an action for every agent.
make_env = partial(spades_env.parallel_env, flat=True, lockstep=True, view="canonical", episode="hand")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--tables", type=int, default=2)
    args = parser.parse_args()

    env = make_env()
    learner = MADDPG(
        observation_spaces=[env.observation_space(agent) for agent in env.possible_agents],
        action_spaces=[env.action_space(agent) for agent in env.possible_agents],
        agent_ids=env.possible_agents,
        vect_noise_dim=args.tables,
    )
    tables = AsyncPettingZooVecEnv([make_env] * args.tables)
    train_multi_agent_off_policy(
        tables,
        env_name="spades",
        algo="MADDPG",
        pop=[learner],
        memory=ReplayBuffer(max_size=10_000),
        sum_scores=False,  # The seats' margins always add up to nothing.
        max_steps=args.steps,
        evo_steps=min(args.steps, 1000),
    )
    tables.close()


if __name__ == "__main__":
    main()
