"""The exported package, in Node and in Chromium, with the example game and the manual's pages for a game's developer.

One export and one `npm install` serve every test. They lie in a copy of the example, as the manual puts them.
"""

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
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from drawn import rules_that_fit, rules_that_hard_covers, varied_positions
from helpers import DATA, IMPOSSIBLE, REQUEST, ROOT, SAME_POSITION, names, positions
from spades_agents import advise, load
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats.hard_tier import hard_policy
from spades_agents.formats.policy_file import open_policy
from spades_app.cli import main
from spades_env import Game, Rules, SpadesError, get_view
from spades_env.core.chance import win_chances
from spades_env.position import read_request
from spades_train import export_module
from spades_train.export import web
from spades_train.export.web import least_request

pytestmark = pytest.mark.slow
WEBPACK = "webpack@5.114.5"
NAMED = ["standard", "classic", "six-pairs"]
"""The rules that the export names. It has two policies, since the first two are at one table."""
PLAYED = [
    *map(Rules.preset, (*NAMED, "joker-deuce", "whiz")),
    Rules(nil_pass=2, blind_nil_pass=3, blind="always", hand_limit=4),
    Rules.preset("whiz", nil_pass=1),
    Rules.preset("six-pairs", target=250, floor=None, bag_penalty=0, blind="never"),
]
NODE_SERVER = """
import { createInterface } from "node:readline";
import { loadBot } from "spades-bot";

const bot = await loadBot();
const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { script, values } = JSON.parse(line);
  const run = new AsyncFunction("bot", "loadBot", ...Object.keys(values), script);
  const asJson = (error) => ({ ...error, error: error.message });
  const answer = await run(bot, loadBot, ...Object.values(values)).catch(asJson);
  console.log(JSON.stringify(answer));
}
"""
WEBPACK_BUILD = """
import { readFileSync, writeFileSync } from "node:fs";
import webpack from "webpack";

const output = { path: `${process.cwd()}/by-webpack` };
webpack({ mode: "production", entry: "./src/main.js", output, optimization: { minimize: false } }, (error, stats) => {
  if (error || stats.hasErrors()) throw error ?? new Error(stats.toString("errors-only"));
  const page = readFileSync("index.html", "utf8").replace('type="module" src="./src/', 'defer src="./');
  writeFileSync(`${output.path}/index.html`, page);
});
"""
FOLLOW_THE_HINTS = """
async () => {
  const clicked = [];
  while (document.querySelector("#settings").hidden) {
    const [, hinted] = document.querySelector("#hint").textContent.match(/^Hint: (\\S+)\\./) ?? [];
    const button = [...document.querySelectorAll("#moves button")].find((each) => each.textContent === hinted);
    if (button) {
      clicked.push(hinted);
      button.click();
    }
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  return clicked;
}
"""
WEB_PAGE = (ROOT / "docs" / "how-to" / "web.md").read_text()


def blocks(language, page=WEB_PAGE):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The example game, with the package in `bot`. npm hoists the runtime out of that, to the project's own folder."""
    if not shutil.which("npm"):
        assert not os.environ.get("SPADES_NEED_BROWSER"), "npm was not found, and SPADES_NEED_BROWSER is set"
        pytest.skip("NO NODE: the web package is not tested")
    folder = tmp_path_factory.mktemp("web") / "game"
    shutil.copytree(
        ROOT / "examples" / "web_game", folder, ignore=shutil.ignore_patterns("bot", "dist", "node_modules")
    )
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.setattr(web, "VECTORS", 150)  # The tests below compare many more positions.
        main(["export", "hard-shipped", "--web", str(folder / "bot"), *(f"--rules={name}" for name in NAMED)])
    run(["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--save-dev", WEBPACK], folder)
    assert not (folder / "bot" / "node_modules").exists()
    return folder


@pytest.fixture(scope="module")
def node(project):
    """Runs the body of an async function in one Node process, which has `bot`, `loadBot` and the named values.

    Returns what that returns, or the fields of what it throws with the message as `error`.
    """
    (project / "server.mjs").write_text(NODE_SERVER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", "server.mjs"], cwd=project, **pipes) as process:

        def answer(script, **values):
            print(json.dumps({"script": script, "values": values}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield answer


@pytest.fixture(scope="module")
def ask(node):
    """Returns the bot's move as `action`, or else an `error`."""
    return lambda request, **style: node(
        "return { action: await bot.move(request, style) }", request=request, style=style
    )


def network(rules="standard", **settings):
    return load("hard-shipped", rules, endgame=0, **settings)


def test_it_passes_its_own_check_and_holds_each_network_once(project):
    assert "vectors agree" in run(["npm", "test"], project / "bot")
    models = json.loads((project / "bot" / "bot.json").read_text())["models"]
    assert [len(model["exported_for"]) for model in models] == [2, 1]


def test_it_plays_whole_games_as_the_network_does(ask):
    same, phases = [], set()
    for seed, rules in enumerate(PLAYED):
        game = Game(rules, seed, scores=[rules.target - 150] * rules.teams)
        strong, weak = network(rules), network(rules, skill=0)
        while game.winner is None and game.hands_played < 3:
            request = least_request(game)
            move = ask(request)["action"]
            same += [move == strong.move(request), ask(request, skill=0)["action"] == weak.move(request)]
            phases.add(game.phase)
            if game.step(move) is None and game.winner is None:
                game.next_hand()
    assert np.mean(same) >= 0.999 and phases == {"blind", "bid", "pass", "play"}


def test_it_has_the_networks_preferences_under_rules_that_the_export_never_named(node):
    script = "return { ...(await bot.advise(request)), observation: [...bot.encode(request).observation] }"
    for rules in rules_that_hard_covers(25, seed=0):
        bot = network(rules)
        for game in varied_positions(rules, 24):
            advice = node(script, request=least_request(game))
            seen = game.observe(game.turn)
            chances = bot.probabilities(seen)
            expected = {rules.action_names[action]: chances[action] for action in game.legal_actions()}
            assert {move["name"]: move["preference"] for move in advice["moves"]} == pytest.approx(expected, abs=1e-3)
            preferences = [move["preference"] for move in advice["moves"]]
            assert preferences == sorted(preferences, reverse=True) and advice["move"] == advice["moves"][0]["name"]
            assert advice["winChance"] == pytest.approx(win_chances(game.packed)[0, game.turn % 2])
            assert np.allclose(advice["observation"], seen["observation"])


def test_it_takes_the_rules_that_python_takes_and_names_the_same_option_in_a_refusal(node):
    draw = random.Random(0)
    odd_values = [None, "none", " Whiz ", True, 0, 3, 3.5, -60, 14, 400, 10**6, [], "2S 2s", ["BJ"], "3C 2D 2h AS"]
    drawn = [*rules_that_hard_covers(150, seed=1), *rules_that_fit(40, seed=2), *rules_that_fit(20, 3, (6, 3, 2))]
    verdicts = Counter()
    for rules in drawn:
        written = rules.to_dict()
        if draw.random() < 0.7:
            name = draw.choice([*list(written)[3:], "nil_penalty"])  # The first three are the table.
            written[name] = draw.choice([*odd_values, *[draw.choice(drawn).value_of(name)] * 15])
        answer = node("return bot.rules(written)", written=written)
        try:
            rules = hard_policy(Rules.written(json.loads(json.dumps(written))), shipped=True).rules
        except SpadesError as refusal:
            assert answer.get("option") == refusal.option, (written, answer)
            if str(refusal.allowed).startswith("from"):
                assert f"its {refusal.option} is {refusal.allowed}, not {refusal.wanted}" in answer["error"]
            verdicts["not covered" if refusal.allowed else "not playable"] += 1
        else:
            options = json.loads(json.dumps({name: rules.value_of(name) for name in answer.get("options", [])}))
            if options["nil_penalty"] == options["nil_bonus"]:
                options["nil_penalty"] = None
            assert answer == {"options": options, "deck": list(rules.deck), "tricks": rules.tricks}, written
            verdicts["played"] += 1
    assert len(verdicts) == 3 and min(verdicts.values()) > 20
    assert "players = 4, teams = 4 and decks = 1: add" in node("return bot.rules('solo')")["error"]
    assert node("return bot.rules({ ...bot.rules().options, nil_bonus: 50 }).options.nil_bonus") == 50


def test_a_stray_argument_and_a_bad_random_number_are_refused(node):
    assert "takes only a request" in node("return bot.advise(request, { exclude: [1] })", request=REQUEST)["error"]
    script = "return (await loadBot({ temperature: 1, random: () => 1 })).move(request)"
    assert "less than 1, not 1" in node(script, request=REQUEST)["error"]


def test_it_refuses_the_positions_that_python_refuses(ask, node):
    for changes, named in IMPOSSIBLE:
        assert re.search(named, ask(REQUEST | changes).get("error", "")), changes
    assert "hand_limit = 4" in ask(REQUEST | {"rules": {"hand_limit": 4}, "scores": [40, 30], "hands_left": 0})["error"]
    draw, verdicts = random.Random(0), Counter()
    for rules in PLAYED:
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
            verdicts[refused, "error" in node("return { legal: bot.legal(request) }", request=request)] += 1
    assert set(verdicts) == {(True, True), (False, False)}


def test_it_reads_each_way_of_writing_a_position_as_python_does(node):
    for changes, _ in SAME_POSITION:
        request = REQUEST | changes
        observation = node("return [...bot.encode(request).observation]", request=request)
        assert observation == pytest.approx(read_request(request, Rules()).observe(1)["observation"]), request


def test_it_excludes_moves_and_advises_as_python_does(node, ask):
    """Python's play-outs may put another move first, but they only share out the same preferences again."""
    script = """
    const moves = [await bot.move(request), await bot.move(request, { skill: 0 })];
    return { moves, advice: await bot.advise(request) };
    """
    draw = random.Random(0)
    for rules in (Rules(), Rules.preset("joker-deuce", nil_pass=2), Rules.preset("six-pairs")):
        strong, weak = network(rules), network(rules, skill=0)
        for game in varied_positions(rules, 30):
            request = least_request(game)
            legal = names(game, game.legal_actions())
            unwanted = dict.fromkeys([strong.move(request), *draw.sample(legal, len(legal) // 3)])
            request["exclude"] = [*unwanted, "blind-nil"][: len(legal) - 1]
            answer = node(script, request=request)
            assert answer["moves"] == [strong.move(request), weak.move(request)], request
            assert answer["advice"]["move"] == answer["moves"][0]

            ours = {move["name"]: move["preference"] for move in answer["advice"]["moves"]}
            pythons = advise(request, strong, deals=1).moves
            assert ours.keys() == {move.name for move in pythons}
            assert list(ours.values()) == pytest.approx([move.preference for move in pythons], abs=1e-3)
            assert all(ours[move.name] == 0 for move in pythons if move.plays_as != move.name)
    assert "exclude leaves no legal move" in ask(REQUEST | {"exclude": list(range(14))})["error"]
    assert ask(REQUEST | {"exclude": ["pass"]})["error"].startswith("exclude: ")


def test_game_and_advise_change_no_move(ask):
    assert ask(REQUEST | {"game": "7f3a", "advise": True}) == {"action": network().move(REQUEST)}
    assert "advise" in ask(REQUEST | {"advise": "yes"})["error"]


def test_at_a_temperature_it_varies_as_python_does_and_a_seed_repeats_it(node):
    """The three top hearts touch, so the conventions' own chances are in play too."""
    request = REQUEST | {"hand": "Q9.AKQ4.75.Q9873", "dealer": 0, "bids": [4, 3, 3, 3]}
    script = """
    const games = [];
    for (const [seed, moves] of [[1, 400], [1, 30], [2, 30]]) {
      const seeded = await loadBot({ temperature: 2, seed, base });
      games.push(await Promise.all(Array.from({ length: moves }, () => seeded.move(request))));
      await seeded.dispose();
    }
    return games;
    """
    moves, again, other = node(script, request=request, base=str(DATA / "web-v2"))
    assert moves[:30] == again != other
    chances = load(DATA / "policy-v4.safetensors", endgame=0, temperature=2).probabilities(
        read_request(request, Rules()).observe(1)
    )
    shares = [moves.count(name) / len(moves) for name in Rules().action_names]
    assert shares == pytest.approx(chances, abs=0.05) and {"AH", "KH", "QH"} <= set(moves)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"temprature": 1}, "unknown option"),
        ({"temperature": -1}, "temperature must"),
        ({"skill": "1"}, "skill must"),
        ({"seed": 0.5}, "seed must"),
        ({"seed": 1, "random": 1}, "not both"),
        ({"base": 7}, "base must"),
        ({"base": "nowhere"}, "cannot load file:.*/game/nowhere/"),
    ],
)
def test_a_bad_option_is_refused(node, options, named):
    assert re.search(named, node("await loadBot(options)", options=options)["error"])


def test_a_stored_package_plays_until_it_is_disposed_of(node):
    script = """
    const stored = await loadBot({ base, ort: await import("onnxruntime-web") });
    const moves = Promise.all(requests.map((request) => stored.move(request)));
    await Promise.all([stored.dispose(), stored.dispose()]);
    const refusal = await stored.advise(requests[0]).catch((error) => error.message);
    return { moves: await moves, refusal, other: await bot.move(requests[0]) };
    """
    requests = [least_request(game) for game in positions("standard", 60)]
    answer = node(script, base=str(DATA / "web-v2"), requests=requests)
    assert answer["moves"] == list(map(load(DATA / "policy-v4.safetensors", endgame=0).move, requests))
    assert "disposed" in answer["refusal"] and answer["other"] == network().move(requests[0])


def test_models_of_the_same_length_from_another_export_are_refused(node, tmp_path):
    shutil.copy(DATA / "web-v2" / "bot.json", tmp_path)
    models = bytearray((DATA / "web-v2" / "models.bin").read_bytes())
    models[len(models) // 2] ^= 1
    (tmp_path / "models.bin").write_bytes(models)
    assert "from another export" in node("await loadBot({ base })", base=str(tmp_path))["error"]


def test_the_example_keeps_a_hands_last_trick_on_show(node):
    script = """
    const { Game } = await import("./src/game.js");
    const game = new Game("standard", await bot.rules("standard"));
    for (let seat = 0; seat < 4; seat++) game.make("bid-3");
    const plays = game.plays;
    while (plays.length < 52) game.make(game.hands[game.turn][0]);
    return { played: plays.slice(-4), shown: game.lastTrick, bids: game.bids };
    """
    answer = node(script)
    assert answer["shown"] == answer["played"] and answer["bids"] == [None] * 4


def test_a_network_of_your_own_is_exported_too_in_place_of_an_earlier_package(project, node, tmp_path, spades):
    torch.manual_seed(0)
    view = get_view("history")
    export_module(nn.Linear(view.size, view.actions), tmp_path / "mine.onnx", view="history")
    (folder := project / "mine").mkdir()
    earlier = {"bot.json": '{"format_version": 1}', "rules-2.onnx": "", "weights.bin": ""}
    for name, text in (earlier | {"notes.txt": ""}).items():
        (folder / name).write_text(text)
    assert "version 1: load it with the bot.mjs beside it" in node("await loadBot({ base: 'mine' })")["error"]
    assert "--force" in spades("export", "--web", folder, refused=True)
    spades("export", tmp_path / "mine.onnx", "--web", folder, "--force")
    assert {file.name for file in folder.iterdir()} & {*earlier, "notes.txt"} == {"bot.json", "notes.txt"}

    script = """
    const mine = await loadBot({ base: "mine" });
    const moves = await Promise.all(requests.map((request) => mine.move(request)));
    return { moves, refusal: await mine.move({ ...requests[0], rules: { target: 300 } }).catch(String) };
    """
    requests = [least_request(game) for game in positions("standard", 60)]
    answer = node(script, requests=requests)
    assert answer["moves"] == list(map(load(tmp_path / "mine.onnx").move, requests))
    assert "its target is 500, not 300" in answer["refusal"]


def test_a_network_that_cannot_grow_plays_the_covered_rules_that_it_has_room_for(project, node, monkeypatch):
    """It is an ONNX graph with places for 16 spades and no blind numbers, and it claims all that `hard` covers."""
    monkeypatch.setattr(web, "VECTORS", 0)
    covers = hard_policy(Rules(), shipped=True).covers
    policy = replace(open_policy(DATA / "policy-v3.onnx"), covers=covers, endgame=0, belief=None)
    web.export_web([web.Exported(policy.rules, policy)], project / "fixed")
    node("globalThis.fixed = await loadBot({ base: 'fixed' }); return null")
    verdicts = Counter()
    for rules in rules_that_hard_covers(30, seed=2):
        requests = [least_request(game) for game in varied_positions(rules, 8)]
        answer = node("return Promise.all(requests.map((request) => fixed.move(request)))", requests=requests)
        try:
            expected = list(map(NeuralBot("fixed", policy.under(rules)).move, requests))
        except SpadesError:
            assert "no place for the cards and bids" in answer["error"], rules
            verdicts["refused"] += 1
        else:
            assert answer == expected, rules
            verdicts["played"] += 1
    assert min(verdicts["played"], verdicts["refused"]) >= 3


def test_its_weak_moves_are_those_of_normal_on_short_decks(project):
    low_cards = [card for card in Rules().deck if card[0] in "234567"]
    short_decks = [Rules.preset("tiny"), Rules(removed=low_cards, nil_pass=1)]
    policy = hard_policy(Rules(), shipped=True)
    for_any_deck = replace(policy, covers=policy.covers | {"tricks": "any", "nil_bonus": "any"})
    web.export_web([web.Exported(rules, for_any_deck) for rules in short_decks], project / "short")
    assert "vectors agree" in run(["node", "check.mjs"], project / "short")


def test_an_onnx_file_that_runs_only_as_a_whole_is_exported_too(project, node, spades, monkeypatch):
    monkeypatch.setattr(web, "VECTORS", 0)
    spades("export", DATA / "policy-v1.onnx", "--web", project / "whole")
    whole = load(DATA / "policy-v1.onnx", endgame=0)
    requests = [least_request(game) for game in positions(open_policy(DATA / "policy-v1.onnx").rules, 30)]
    script = "const whole = await loadBot({ base: 'whole' }); return Promise.all(requests.map((r) => whole.move(r)))"
    assert node(script, requests=requests) == list(map(whole.move, requests))


def test_the_manuals_scripts_and_pipe_run(project):
    """The page's scripts follow on from one another."""
    for page in (WEB_PAGE, (project / "bot" / "README.md").read_text()):
        (project / "example.mjs").write_text("\n".join(blocks("js", page)))
        first_line = run(["node", "example.mjs"], project).splitlines()[0]
        assert first_line in Rules().action_names
    page = (ROOT / "docs" / "how-to" / "your-game.md").read_text()
    pipe = next(lines for lines in blocks("sh", page) if "spades bot" in lines)
    expected = load("hard").move(json.loads(re.search(r"'(\{.*\})'", pipe)[1]))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert json.loads(run(["sh", "-c", pipe], project, env=os.environ | {"PATH": path})) == {"action": expected}


class Files(SimpleHTTPRequestHandler):
    """Serves a folder, under the server's content security policy if it has one."""

    def end_headers(self):
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def page_of(browser, folder, policy=None):
    """The folder's index.html in the browser, which must throw no error."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.policy = policy
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        page = browser.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            yield page
        finally:
            page.close()
            server.shutdown()
        assert errors == []


def built_by_vite(project):
    run(["npm", "run", "build"], project)
    return project / "dist"


def built_by_webpack(project):
    (project / "webpack.mjs").write_text(WEBPACK_BUILD)
    run(["node", "webpack.mjs"], project)
    return project / "by-webpack"


@pytest.mark.parametrize("build", [built_by_vite, built_by_webpack])
def test_the_example_plays_whole_games_with_hints_on_the_page_and_in_a_worker(project, browser, build):
    site = build(project)
    assert len(list(site.rglob("*.wasm"))) == len(list(site.rglob("*.bin"))) == 1
    (strict_policy,) = re.findall(r"Content-Security-Policy: (.*)", WEB_PAGE)
    with page_of(browser, site, strict_policy) as page:
        for in_worker, target, bidding in ((False, 60, "free"), (True, 70, "whiz")):
            page.fill("[name=target]", str(target))
            page.select_option("[name=bidding]", bidding)
            page.set_checked("[name=jokers]", in_worker)
            page.set_checked("[name=blind]", not in_worker)
            page.set_checked("[name=worker]", in_worker)
            page.click("text=/^Play$/")
            page.wait_for_selector("#hint:not(:empty)")
            assert len(page.workers) == in_worker
            clicked = page.evaluate(FOLLOW_THE_HINTS)
            assert page.text_content("#status") in ("You won.", "You lost.")
            scores = [int(score) for score in re.findall(r"-?\d+", page.text_content("#scores"))[:2]]
            assert len(clicked) >= 14 and (max(scores) >= target or min(scores) < -200)


def test_the_manuals_page_plays_with_no_bundler_and_from_any_base(project, browser, tmp_path):
    (tmp_path / "index.html").write_text(blocks("html")[0])
    for name in ("bot", "node_modules"):
        (tmp_path / name).symlink_to(project / name)
    (tmp_path / "stored").symlink_to(DATA / "web-v2")
    with page_of(browser, tmp_path) as page:
        assert page.wait_for_selector("#move:not(:empty)").text_content() in Rules().action_names
        script = """
        async ([base, requests]) => {
          const bot = await (await import("./bot/bot.mjs")).loadBot({ base });
          return Promise.all(requests.map((request) => bot.move(request)));
        }
        """
        requests = [least_request(game) for game in positions("standard", 30)]
        expected = list(map(load(DATA / "policy-v4.safetensors", endgame=0).move, requests))
        for base in ("/stored", "./stored/"):
            assert page.evaluate(script, [base, requests]) == expected
