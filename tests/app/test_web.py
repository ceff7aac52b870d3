"""The exported package, in Node and in Chromium, and the manual's page for a game's developer."""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from helpers import IMPOSSIBLE, REQUEST, ROOT, SAME_POSITION, positions
from spades_agents import load
from spades_app.cli import main
from spades_env import Game, Rules, SpadesError, get_view
from spades_env.position import read_request
from spades_train import export_module
from spades_train.export.web import export_web, least_request

pytestmark = pytest.mark.slow
HOUSE = {
    "passing": "nil_pass = 2\nblind_nil_pass = 3\nblind = 'always'\nhand_limit = 4",
    "whiz-passing": "preset = 'whiz'\nnil_pass = 1",
    "open-ended": "floor = 'none'\nbag_penalty = 0",
}
PRESETS = ["standard", "joker-deuce", "classic", "whiz", "six-pairs"]
SERVER = """
import { createInterface } from "node:readline";
import { loadBot } from "./bot/bot.mjs";

const bot = await loadBot();
for await (const line of createInterface({ input: process.stdin })) {
  const { skill, ...request } = JSON.parse(line);
  const answer = await bot.move(request, { skill }).catch((error) => error);
  console.log(JSON.stringify(answer instanceof Error ? { error: answer.message } : { action: answer }));
}
"""
PAGE = (ROOT / "docs" / "how-to" / "your-game.md").read_text()


def block(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the installed package in `bot`."""
    if not shutil.which("npm"):
        assert not os.environ.get("SPADES_NEED_BROWSER"), "npm was not found, and SPADES_NEED_BROWSER is set"
        pytest.skip("NO NODE: the web package is not tested")
    folder = tmp_path_factory.mktemp("site")
    for name, text in HOUSE.items():
        (folder / f"{name}.toml").write_text(text)
    rules = [f"--rules={name}" for name in (*PRESETS, *(folder / f"{name}.toml" for name in HOUSE))]
    with pytest.raises(SystemExit, match="0"):
        main(["export", "hard-shipped", "--web", str(folder / "bot"), *rules])
    run(["npm", "install", "--no-audit", "--no-fund"], folder / "bot")
    (folder / "server.mjs").write_text(SERVER)
    return folder


@pytest.fixture(scope="module")
def ask(site):
    with subprocess.Popen(
        ["node", "server.mjs"], cwd=site, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:

        def answer(request):
            print(json.dumps(request), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield answer


def exported_rules(site):
    return [Rules.load(name) for name in (*PRESETS, *(site / f"{name}.toml" for name in HOUSE))]


def test_it_passes_its_own_check_and_holds_each_network_once(site):
    assert "vectors agree" in run(["npm", "test"], site / "bot")
    networks = [load("hard-shipped", rules).policy.scores for rules in ("standard", "six-pairs")]
    needed = sum(weight.nbytes for network in networks for weight, _ in network.layers)
    assert needed < (site / "bot" / "weights.bin").stat().st_size < 1.25 * needed


def test_it_plays_whole_games_as_the_network_does(site, ask):
    same, phases = [], set()
    for seed, rules in enumerate(exported_rules(site)):
        game, network, weak = (
            Game(rules, seed),
            load("hard-shipped", rules, endgame=0),
            load("hard-shipped", rules, endgame=0, skill=0),
        )
        while game.winner is None and game.hands_played < 12:
            request = least_request(game)
            same += [
                (move := ask(request)["action"]) == network.move(request),
                ask(request | {"skill": 0})["action"] == weak.move(request),
            ]
            phases.add(game.phase)
            if game.step(move) is None and game.winner is None:
                game.next_hand()
    assert np.mean(same) >= 0.999 and phases == {"blind", "bid", "pass", "play"}


def test_it_refuses_what_python_refuses(site, ask):
    for changes, named in IMPOSSIBLE:
        assert re.search(named, ask(REQUEST | changes).get("error", "")), changes
    passing = {"nil_pass": 2, "blind_nil_pass": 3, "blind": "always", "hand_limit": 4}
    assert "hand_limit = 4" in ask(REQUEST | {"rules": passing, "scores": [40, 30], "hands_left": 0})["error"]
    assert "not exported" in ask(REQUEST | {"rules": "mirror"})["error"]
    draw, verdicts = random.Random(0), Counter()
    for rules in exported_rules(site):
        for game in positions(rules, 150):
            request = least_request(game)
            cards = request["hand"] + [card for _, card in request["plays"]]
            swap = dict(itertools.permutations((draw.choice(cards or rules.deck), draw.choice(rules.deck))))
            request["hand"] = [swap.get(card, card) for card in request["hand"]]
            request["plays"] = [[seat, swap.get(card, card)] for seat, card in request["plays"]]
            if draw.random() < 0.3:
                request["bids"][draw.randrange(rules.players)] = draw.choice([None, "nil", "blind-nil", 1, 4])
            try:
                refused = not read_request(request, rules)
            except SpadesError:
                refused = True
            verdicts[refused, "error" in ask(request)] += 1
    assert set(verdicts) == {(True, True), (False, False)}


def test_it_reads_each_way_of_writing_a_position_as_python_does(site):
    script = """
    import { loadBot } from "./bot/bot.mjs";
    const bot = await loadBot();
    console.log(JSON.stringify(JSON.parse(process.argv[2]).map((request) => [...bot.encode(request).observation])));
    """
    (site / "encode.mjs").write_text(script)
    requests = [REQUEST | changes for changes, _ in SAME_POSITION]
    encoded = json.loads(run(["node", "encode.mjs", json.dumps(requests)], site))
    for request, observation in zip(requests, encoded, strict=True):
        assert observation == pytest.approx(read_request(request, Rules()).observe(1)["observation"]), request


def test_a_network_of_your_own_is_exported_too(site, tmp_path, spades):
    torch.manual_seed(0)
    view = get_view("history")
    export_module(nn.Linear(view.size, view.actions), tmp_path / "mine.onnx", view="history")
    spades("export", tmp_path / "mine.onnx", "--web", folder := tmp_path / "bot")
    assert "--force" in spades("export", "--web", folder, refused=True)
    (folder / "node_modules").symlink_to(site / "bot" / "node_modules")
    (folder / "rules-2.onnx").write_text("from an export for more rules")
    spades("export", tmp_path / "mine.onnx", "--web", folder, "--force")
    assert [graph.name for graph in folder.glob("*.onnx")] == ["rules-1.onnx"]
    assert "vectors agree" in run(["node", "check.mjs"], folder)


def test_the_manuals_script_and_pipe_run(site):
    expected = load("hard").move(json.loads(re.search(r"'(\{.*\})'", PAGE, re.DOTALL)[1].partition("'")[0]))
    for script in (*block("js"), *re.findall(r"```js\n(.*?)```", (site / "bot" / "README.md").read_text(), re.DOTALL)):
        (site / "example.mjs").write_text(script)
        assert run(["node", "example.mjs"], site).strip() in Rules().action_names
    (pipe,) = (lines for lines in block("sh") if "spades bot" in lines)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert json.loads(run(["sh", "-c", pipe], site, env=os.environ | {"PATH": path})) == {"action": expected}


def test_the_manuals_page_plays_in_chromium_with_no_bundler(site, browser):
    (site / "index.html").write_text(block("html")[0])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        assert page.wait_for_selector("#move:not(:empty)").text_content() in Rules().action_names
        game, network = Game(seed=0, scores=[420, 400]), load("hard-shipped", endgame=0)
        page.evaluate("async () => { window.bot = await (await import('./bot/bot.mjs')).loadBot(); }")
        while game.winner is None:
            request = least_request(game)
            move = page.evaluate("(request) => bot.move(request)", request)
            assert move == network.move(request)
            if game.step(move) is None and game.winner is None:
                game.next_hand()
        page.close()
        server.shutdown()


def test_its_weak_moves_are_those_of_normal_on_short_decks(site):
    low_cards = [card for card in Rules().deck if card[0] in "234567"]
    short_decks = [Rules.preset("tiny"), Rules(removed=low_cards, nil_pass=1)]
    network = load("hard-shipped").policy
    for_any_deck = replace(network, covers=network.covers | {"tricks": "any", "nil_bonus": "any"})
    export_web([for_any_deck.under(rules) for rules in short_decks], site / "short")
    (site / "short" / "node_modules").symlink_to(site / "bot" / "node_modules")
    assert "vectors agree" in run(["npm", "test"], site / "short")
