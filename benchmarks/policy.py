"""How `hard-shipped` uses the score, how well its belief finds cards, and how long `expert` thinks.

`python benchmarks/policy.py` also redraws the model card's chart.
"""

import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from spades_agents import load, play_match
from spades_agents.search.sampler import holder_odds, sample_deals
from spades_env import BatchEnv, Game, Rules
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.jit.rng import new_streams
from spades_env.views.raw import layout

IMAGES = Path(__file__).parent.parent / "docs" / "images"
LEADS = range(-400, 401, 50)


def bid_rates(scores: list[int], deals: int = 4000) -> list[float]:
    """The share of team 0's bids that are nil and blind nil, in self-play from these scores."""
    batch, bot = BatchEnv(deals, seed=1000, episode="hand"), load("hard-shipped")
    step, made = batch.reset(scores=scores), []
    for _ in range(8):
        actions = bot.act({"observation": step.observation, "action_mask": step.action_mask})
        made.append(actions[step.seat % 2 == 0])
        step = batch.step(actions)
    return [100 * (np.hstack(made) == batch.action_names.index(bid)).sum() / deals / 2 for bid in ("nil", "blind-nil")]


def chart_bids() -> None:
    figure = Figure((7.5, 2.8), layout="constrained")
    for axes, top in zip(figure.subplots(1, 2, sharey=True), (300, 450), strict=True):
        rates = np.array([bid_rates([top + min(lead, 0), top - max(lead, 0)]) for lead in LEADS])
        axes.plot(LEADS, rates[:, 0], "o-", color="#1c6b49", label="nil")
        axes.plot(LEADS, rates[:, 1], "s--", color="#b3261e", label="blind nil")
        axes.set(title=f"the leading team has {top}", xlabel="lead in points", ylabel="% of bids")
        axes.label_outer()
    axes.legend(frameon=False)
    figure.savefig(IMAGES / "nil-rates.png", dpi=110)


def worth_of_the_score(games: int = 4000) -> None:
    """The opponent has the same weights, but is always shown scores and bags of zero, and so never bids blind."""
    bot, parts, look = load("hard-shipped"), layout(Rules()), Rules().action_names.index("look")

    def act(seen: dict) -> np.ndarray:
        actions, asked = np.full(len(seen["observation"]), look), seen["action_mask"][:, look] == 0
        seen["observation"][:, parts["scores"]] = seen["observation"][:, parts["bags"]] = 0
        if asked.any():
            actions[asked] = bot.act({name: array[asked] for name, array in seen.items()})
        return actions

    match = play_match("hard-shipped", SimpleNamespace(act=act, batched=True), games=games, seed=1000, workers=1)
    print(f"against itself shown no score: {match.win_rate:.1%} {match.ci95}, {match.margin_per_hand:+.1f} a hand")


def belief_loss(hands: int = 300, deals: int = 200) -> None:
    """The log loss of each hidden card's true holder, by its frequency in sampled deals. Both samplers know voids."""
    bot, losses = load("hard-shipped"), np.zeros((hands, 2))
    for seed in range(hands):
        game, streams = Game(seed=1000 + seed), new_streams(seed)
        for _ in range(4 + seed % 48):
            game.step(bot.act(game.observe(game.turn)))
        view = infostates_of(game.packed, [0])
        hidden = [(seat, card) for seat in range(4) if seat != game.turn for card in game.hand(seat)]
        for index, odds in enumerate((EVEN_ODDS, holder_odds(bot.policy, view))):
            held = sample_deals(view, deals, odds, streams)["cards"]
            found = np.array([(held[:, seat] >> card & 1).sum() for seat, card in hidden])
            losses[seed, index] = -np.log((found + 1 / 3) / (deals + 1)).mean()
    gain = losses[:, 0] - losses[:, 1]
    print("log loss a hidden card: uniform {:.3f}, belief {:.3f}".format(*losses.mean(axis=0)), end="; ")
    print(f"difference {gain.mean():.3f} +- {1.96 * gain.std() / hands**0.5:.3f}")


def thinking_time(hands: int = 20) -> None:
    bot, seconds = load("expert", seed=0), []
    for seed in range(hands + 1):
        game = Game(seed=seed)
        while game.turn is not None:
            start = time.perf_counter()
            game.step(bot.act(game.observe(game.turn)))
            seconds += [time.perf_counter() - start] * (seed > 0)
    print(f"expert: {1000 * np.mean(seconds):.0f} ms a move on average, {1000 * max(seconds):.0f} ms at most")


if __name__ == "__main__":
    with threadpool_limits(1):
        thinking_time()
        belief_loss()
        worth_of_the_score()
        chart_bids()
