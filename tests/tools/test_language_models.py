"""The manual's page on language models, and its two examples with stand-ins for their libraries."""

import json
import re
import runpy
import shlex
import sys
from types import SimpleNamespace

import pytest

from helpers import ROOT
from spades_env import Game, read_records
from spades_env.prompts import PROMPT_VERSION, prompt_for

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "how-to" / "language-models.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_leads_from_a_function_to_a_cited_score(tmp_path, monkeypatch, spades):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("spades_agents.evaluation.suite.QUICK_SHARE", 500)
    (tmp_path / "my_model.py").write_text(blocks("python")[0])
    arena, evaluate = (shlex.split(command.replace("--hands 200", "--hands 4"))[1:] for command in blocks("sh"))

    assert f"my_model:make: prompt_version={PROMPT_VERSION},retries=2" in spades(*arena)
    assert len(list(read_records("model.jsonl"))) == 4

    result = json.loads(spades(*evaluate))
    assert None not in result["tracks"].values()
    assert (result["illegal"], result["illegal_moves"]) == ("random", 0)
    assert result["bots"]["my_model:make"]["settings"] == {"prompt_version": PROMPT_VERSION, "retries": 2}


def test_the_page_shows_a_real_prompt():
    game = Game(seed=0, dealer=3)
    for _ in range(4):
        game.step("bid-3")
    for _ in range(6):
        game.step(game.legal_actions()[0])
    (shown,) = blocks("text")
    assert prompt_for(game, game.turn).endswith(shown.strip())


def test_the_model_example_reports_its_illegal_replies(capsys):
    report = runpy.run_path(str(ROOT / "examples" / "language_model.py"))["report"]
    report(lambda _prompt: "<move>bid-3</move>", "stand-in", "random", hands=2)
    illegal, replies = map(int, re.search(r"illegal replies: (\d+) of (\d+)", capsys.readouterr().out).groups())
    bids = 4  # It holds two seats in each of two hands, and only its bids are legal.
    assert replies - illegal == bids < illegal


def test_the_openenv_example_pays_the_margin_less_its_penalties(monkeypatch):
    core = SimpleNamespace(
        Action=SimpleNamespace,
        Observation=SimpleNamespace,
        State=lambda **fields: SimpleNamespace(step_count=0, **fields),
        Environment=object,
        GenericEnvClient=None,
        create_fastapi_app=None,
    )
    monkeypatch.setitem(sys.modules, "openenv.core", core)
    example = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "openenv_server.py")))
    environment = example.SpadesEnvironment()

    assert environment.reset(seed=0).prompt == environment.reset(seed=0).prompt
    observation = environment.step(example.Reply(text="I would rather not say."))
    assert observation.illegal
    total_reward = observation.reward
    while not observation.done:
        assert len(observation.legal_moves) > 1 and "You are seat 0" in observation.prompt
        observation = environment.step(example.Reply(text=example.stand_in(observation.prompt)))
        total_reward += observation.reward
    ours, theirs = environment.table.game.points
    assert total_reward == pytest.approx((ours - theirs) / 100 + example.ILLEGAL_REWARD)
