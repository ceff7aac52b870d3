"""One seat among bots as an OpenEnv environment, for training a language model: pip install openenv

python openenv_server.py             serves it on 127.0.0.1, to any trainer that speaks OpenEnv
python openenv_server.py --play 20   plays 20 episodes on that server, with a stand-in for the model
"""

import argparse
import functools
import statistics
from collections.abc import Callable

import uvicorn
from openenv.core import Action, Environment, GenericEnvClient, Observation, State, create_fastapi_app

import spades_agents
import spades_env

HOST = "127.0.0.1"
MOST_SESSIONS = 64
LEARNER = "player_0"
ILLEGAL_REWARD = -0.1
"""What a bad reply costs, where 100 points are worth 1. A random move is then made in its place."""


class Reply(Action):
    text: str


class Prompt(Observation):
    prompt: str
    legal_moves: list[str]
    illegal: bool
    """Whether the last reply was illegal."""


class SpadesEnvironment(Environment):
    """An episode is one hand. The model holds seat 0, and is asked only when it has a choice."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, bot: str = "hard-scripted", rules: str = "standard") -> None:
        super().__init__()
        self.table = spades_env.text_env(rules, episode="hand", reward="margin", illegal="random")
        self.bot = spades_agents.load(bot, rules)
        self._state = State()

    @property
    def state(self) -> State:
        return self._state

    def reset(self, seed: int | None = None, episode_id: str | None = None) -> Prompt:
        """Deals a hand. Episodes with one seed have the same cards, as the rollouts of one group in GRPO should."""
        self.table.reset(seed)
        self.bot.reseed(seed)
        self._state = State(episode_id=episode_id)
        return self._play_to_next_choice(illegal=False)

    def step(self, action: Reply, timeout_s: float | None = None) -> Prompt:
        self.table.step(action.text)
        self._state.step_count += 1
        return self._play_to_next_choice(illegal=self.table.infos[LEARNER]["illegal"])

    def _play_to_next_choice(self, illegal: bool) -> Prompt:
        table = self.table
        game = table.game
        while game.turn is not None:
            if game.turn == 0 and len(game.legal_actions()) > 1:
                break
            move = self.bot.act(game.observe(game.turn))  # The bot also makes the model's forced moves.
            table.step(table.view_action(move))
        return Prompt(
            prompt=table.observe(LEARNER),
            legal_moves=table.infos[LEARNER]["legal_moves"],
            illegal=illegal,
            reward=table.rewards[LEARNER] + (ILLEGAL_REWARD if illegal else 0.0),
            done=game.turn is None,
        )


def rollout(url: str, ask: Callable[[str], str], seed: int) -> float:
    """Plays one episode through OpenEnv's client, as a trainer does, and returns the sum of its rewards."""
    total_reward = 0.0
    with GenericEnvClient(base_url=url).sync() as client:
        result = client.reset(seed=seed)
        while not result.done:
            result = client.step({"text": ask(result.observation["prompt"])})
            total_reward += result.reward
    return total_reward


def stand_in(prompt: str) -> str:
    """Takes the place of a model. It bids three if it may, and otherwise makes its first legal move."""
    legal_moves = prompt.split("Your legal moves: ")[1].splitlines()[0].split()
    move = "bid-3" if "bid-3" in legal_moves else legal_moves[0]
    return f"<move>{move}</move>"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--bot", default="hard-scripted", help="the bot in the server's other seats")
    parser.add_argument("--rules", default="standard", help="the server's rules")
    parser.add_argument("--play", type=int, metavar="EPISODES", help="be a client of the server on that port")
    args = parser.parse_args()
    if args.play:
        rewards = [rollout(f"http://{HOST}:{args.port}", stand_in, seed) for seed in range(args.play)]
        print(f"mean reward of {len(rewards)} episodes: {statistics.mean(rewards):+.2f}")
    else:
        make_environment = functools.partial(SpadesEnvironment, args.bot, args.rules)
        make_environment().reset()  # This compiles the game, which would outlast a client's patience.
        app = create_fastapi_app(make_environment, Reply, Prompt, max_concurrent_envs=MOST_SESSIONS)
        uvicorn.run(app, host=HOST, port=args.port)
