"""Everything fits every screen: with the most cards, the most teams, the widest scores and the longest names."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from browsing import PHONE, at_end_of_hand, at_turn, go_back_to, saved_game, state
from spades_agents.formats.hard_tier import SHIPPED
from spades_app.table.saved import SavedGames
from spades_env import Rules
from spades_env.records.file import record_text

pytestmark = pytest.mark.slow

SCREENS = [(320, 568), (360, 640), (375, 560), (390, 720), (667, 375), (750, 342), (844, 340), (844, 390)]
LONG_NAME = "W" * 40 + "-a-run-with-a-very-long-name" * 4
TABLES = ["classic", "solo", "three", "six", "six-pairs", "six-trios"]
"""Between them they have the most bids, cards and teams, and the longest names of seats and teams."""

TABLE_FAULTS = """(mayScroll) => {
  const shown = (query) => [...document.querySelectorAll(query)].filter((node) => node.offsetWidth);
  const boxOf = (node) => node.getBoundingClientRect();
  const nameOf = (node) => node.dataset.move || node.id || node.textContent.slice(0, 30);
  const faults = [];

  const parts = shown(`.plate, .fan, #bidding, #trick .card, #hand, #status, #about, #broken, #advice, #scores li, nav,
    #controls :is(button, a, input, select)`);
  parts.forEach((part, index) => {
    const box = boxOf(part);
    const scrolls = mayScroll && part.closest("main");
    const isTooLow = !scrolls && box.bottom > innerHeight + 1;
    if (box.left < -1 || box.right > innerWidth + 1 || isTooLow) faults.push(`${nameOf(part)} is off the screen`);
    for (const other of parts.slice(index + 1)) {
      if (mayScroll && part.closest("main") !== other.closest("main")) continue;
      const { left, right, top, bottom } = boxOf(other);
      const overlap = Math.min(box.right - left, right - box.left, box.bottom - top, bottom - box.top);
      if (overlap > 1) faults.push(`${nameOf(part)} overlaps ${nameOf(other)}`);
    }
  });

  for (const holder of shown("main, #advice, .plate, #scores, #scores li, #bidding")) {
    if (holder.scrollWidth > holder.clientWidth + 1) faults.push(`${nameOf(holder)} is too narrow for what it holds`);
  }

  const fingertip = [[3, 6], [19, 6], [3, 30], [19, 30]];
  for (const button of shown("#bids button, #hand .playable")) {
    const { left, top } = boxOf(button);
    const isReached = fingertip.every(([x, y]) => button.contains(document.elementFromPoint(left + x, top + y)));
    if (!isReached) faults.push(`${nameOf(button)} cannot be tapped`);
  }
  return faults;
}"""

FAULTS_WITH_AND_WITHOUT_HINT = f"""() => [true, false].flatMap((hidden) => {{
  document.getElementById("advice").hidden = hidden;
  return ({TABLE_FAULTS})(false);
}})"""

DIALOG_FAULTS = """(mayScroll) => {
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  const parts = dialog.querySelectorAll(mayScroll ? ".row *" : "button, a, select, input, th, td");
  const cutOff = [dialog, ...parts].filter((node) => {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    const isCovered = node.offsetWidth && !node.contains(document.elementFromPoint((left + right) / 2, bottom - 2));
    return left < 0 || top < 0 || right > innerWidth || bottom > innerHeight || isCovered;
  });
  if (dialog.scrollWidth > dialog.clientWidth) cutOff.push(dialog);
  return cutOff.map((node) => node.id || node.textContent);
}"""


def assert_fits(page, check=TABLE_FAULTS, may_scroll=False):
    faults = {}
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        if first_faults := page.evaluate(check, may_scroll)[:3]:
            faults[width, height] = first_faults
    assert faults == {}


def widest_standing(rules):
    """Scores with a sign and three digits, and bags with a warning."""
    return {"scores": [-188] + [-100] * (rules.teams - 1), "bags": [8] * rules.teams}


@pytest.mark.parametrize("preset", TABLES)
def test_a_game_fits_every_screen(visit, preset):
    rules = Rules.preset(preset)
    moments = [at_turn("bid"), at_turn("play", cards_played=rules.players)]
    if rules.blind == "always" and rules.nil:
        moments.append(at_turn("blind"))
    page = visit(**PHONE, game=saved_game(rules, at_end_of_hand, **widest_standing(rules)))
    assert state(page) == "sheet"
    assert_fits(page, DIALOG_FAULTS)
    for moment in moments:
        go_back_to(page, saved_game(rules, moment, "hard-scripted", "normal", **widest_standing(rules)))
        page.click("#hint")
        expect(page.locator("#advice")).to_be_visible()
        assert_fits(page, FAULTS_WITH_AND_WITHOUT_HINT)


@pytest.mark.parametrize("preset", ["standard", "three", "six"])
def test_a_replay_with_long_names_fits_every_screen(visit, preset):
    rules = Rules.preset(preset)
    _, record = SavedGames().load(saved_game(rules, at_end_of_hand, **widest_standing(rules)))
    record.players = [LONG_NAME] * rules.players
    page = visit(**PHONE)
    page.locator("#start").wait_for()
    two_games = record_text(record).encode() * 2
    page.set_input_files("#record-file", {"name": "games.jsonl", "mimeType": "text/plain", "buffer": two_games})
    expect(page.locator("#status")).to_contain_text("Step 1 of")
    assert page.is_visible("#broken") == rules.break_spades
    for step in (2 * rules.players - 1, len(record.hands[0].moves)):
        page.fill("#position", str(step))
        expect(page.locator("#status")).to_contain_text(f"Step {step + 1} of")
        assert_fits(page, may_scroll=True)


def test_the_long_names_of_a_policy_and_its_rules_fit_every_screen(visit, server, tmp_path):
    policy = shutil.copy(SHIPPED / "partnership.safetensors", tmp_path / f"{LONG_NAME}.safetensors")
    (rules := tmp_path / f"{LONG_NAME}.toml").write_text("bag_limit = 5")
    server.stop()
    server.start(policies=[str(policy)], rules=[str(rules)])
    page = visit(**PHONE)
    page.locator("#start").wait_for()
    assert_fits(page, DIALOG_FAULTS)
    page.click("#start")
    page.click("#hint")
    expect(page.locator("#advice thead")).to_contain_text(LONG_NAME)
    assert_fits(page, FAULTS_WITH_AND_WITHOUT_HINT)
    page.click("#open-help")
    assert_fits(page, DIALOG_FAULTS, may_scroll=True)

    for _ in range(3):
        saved_game("standard", at_turn("bid"), level=LONG_NAME)
    results = {LONG_NAME: {"wins": 1, "losses": 2}}
    page.evaluate("(settings) => (localStorage.spades = settings)", json.dumps({"results": results}))
    page.keyboard.press("Escape")
    page.click("#open-setup")
    expect(page.locator("#unfinished button")).to_have_count(3)
    assert_fits(page, DIALOG_FAULTS, may_scroll=True)
