"""The page in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from browsing import PHONE, deal, play_hand, state
from helpers import DATA
from spades_env import Rules, read_records
from spades_env.core.rules import FULL_SIZE_PRESETS

pytestmark = pytest.mark.slow


def test_a_whole_game_by_mouse(visit, tmp_path):
    page = visit()
    deal(page)

    def bid():
        page.locator("#bids [data-move=look], #bids [data-move=bid-6]").click()
        page.locator("#hand .card:not(.back)").first.wait_for()

    while True:
        play_hand(page, bid, lambda: page.locator("#hand .playable").first.click(position={"x": 8, "y": 30}))
        if page.inner_text("#next") == "New game":
            break
        page.click("#next")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "game.jsonl")
    *_, (end, _) = next(read_records(tmp_path / "game.jsonl")).positions()
    assert end.winner is not None
    assert page.locator("#sheet tbody b").all_inner_texts() == [str(score) for score in end.scores]
    expect(page.locator("#sheet .ending")).to_contain_text(re.compile("target of 500|fell to -201"))
    page.reload()
    page.click("#next")
    expect(page.locator("#tally")).to_contain_text(f"normal: {1 - end.winner} won, {end.winner} lost")


def test_a_hand_by_keyboard(visit):
    page = visit()
    page.locator("#start").wait_for()
    page.keyboard.press("Enter")
    page.locator("#bidding").wait_for()
    page.keyboard.press("m")
    expect(page.locator("#mute")).to_have_attribute("aria-pressed", "true")
    keys = iter(["Enter", "Space"] * 7)
    play_hand(
        page, lambda: page.keyboard.press("n"), lambda: [page.keyboard.press(key) for key in ("ArrowLeft", next(keys))]
    )
    expect(page.locator("#sheet tbody tr").first).to_contain_text("nil")
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text("Hand 2")


def test_a_hand_by_touch_on_a_phone(visit):
    page = visit(**PHONE)
    deal(page)
    finger = page.context.new_cdp_session(page)
    west, partner, east = (page.locator(".seat").nth(seat).bounding_box() for seat in (1, 2, 3))
    assert west["x"] < partner["x"] < east["x"] <= 390 - east["width"]
    assert partner["y"] < west["y"] < page.locator("#hand").bounding_box()["y"]

    def card():
        held, target = page.locator("#hand .card").count(), page.locator("#hand .playable").first
        box = target.bounding_box()
        x, y = box["x"] + 10, box["y"] + 30
        if held % 2:
            page.touchscreen.tap(x, y)
            expect(page.locator("#hand .selected")).to_have_count(1)
            assert page.locator("#hand .card").count() == held
            page.touchscreen.tap(x, y)
        else:
            for kind, points in (("touchStart", [y]), ("touchMove", [y - 70]), ("touchEnd", [])):
                finger.send(
                    "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": at} for at in points]}
                )

    play_hand(page, lambda: page.tap("#bids [data-move=bid-3]"), card)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_blind_cards_hints_reloads_and_two_tabs(visit):
    page = visit()
    deal(page, "classic")
    expect(page.locator("#hand .back")).to_have_count(13)
    page.locator("#hand .back").last.click()
    expect(page.locator("#evaluation")).to_contain_text("tricks")
    page.click("#hint")
    page.locator("#bids .advised").wait_for()
    expect(page.locator("#advice")).to_contain_text(re.compile("^Bid .*is worth about.*Preference is.*The chance is"))
    hand = page.locator("#hand").aria_snapshot()
    assert hand.count(" of ") == 13
    other = visit(page.context)
    deal(other, "six-trios")
    expect(other.locator(".seat")).to_have_count(6)
    page.reload()
    page.locator("#bidding").wait_for()
    assert page.locator("#hand").aria_snapshot() == hand


def test_watching_a_record_keeps_its_text_as_text(visit, tmp_path):
    opening, *rest = (DATA / "record-v1.jsonl").read_text().splitlines()
    name = "<img src=x><b>bold"
    (path := tmp_path / "game.jsonl").write_text(
        "\n".join([json.dumps(json.loads(opening) | {"players": [name] * 4}), *rest])
    )
    page = visit()
    page.locator("#start").wait_for()
    page.set_input_files("#record-file", path)
    page.locator("#advice meter").first.wait_for()
    expect(page.locator("#advice h2")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#table .card:not(.back)")).to_have_count(52)
    for button, step in (("#forward", 2), ("#forward", 3), ("#back", 2)):
        page.click(button)
        expect(page.locator("#status")).to_contain_text(f"Step {step} of")


def test_a_hand_with_jokers(visit):
    page = visit()
    deal(page, "joker-deuce")
    page.click("#open-help")
    expect(page.locator("#help")).to_contain_text("A contract must be at least 4")
    page.keyboard.press("Escape")
    high = page.locator("#hand .card").evaluate_all("(cards) => cards.map((card) => card.dataset.move)")
    expect(page.locator("#hand .trump")).to_have_count(len({*high} & {"2S", "2D", "BJ", "LJ"}))
    play_hand(
        page,
        lambda: page.click("#bids [data-move=bid-4]"),
        lambda: page.locator("#hand .playable").last.click(position={"x": 8, "y": 30}),
    )
    expect(page.locator("#sheet")).to_contain_text("Contract")


@pytest.mark.parametrize(
    ("keys", "bid"), [("1 0", "bid 10"), ("1 Enter", "bid 1"), ("1 7 4", "bid 4"), ("0", "bid nil")]
)
def test_typing_a_bid_and_then_finding_the_focus(visit, keys, bid):
    deal(page := visit())
    for key in keys.split():
        page.keyboard.press(key)
    expect(page.locator(".seat.own .plate")).to_contain_text(f"{bid} won")
    expect(page.locator("#hand .playable:focus-visible")).to_have_count(1)


SCREENS = [(320, 568), (360, 640), (375, 560), (390, 720), (667, 375), (750, 342), (844, 340), (844, 390)]
FAULTS = """(scrolls) => {
  const all = (query) => [...document.querySelectorAll(query)].filter((node) => node.offsetWidth);
  const box = (node) => node.getBoundingClientRect();
  const name = (node) => node.dataset.move || node.id || node.textContent;
  const parts = all(".plate, .fan, #bidding, #trick .card, #hand, #status, #about, #broken, #advice, #scores li, nav");
  const faults = [];
  parts.forEach((one, index) => {
    const a = box(one);
    const low = !scrolls && a.bottom > innerHeight + 1;
    if (a.left < -1 || a.right > innerWidth + 1 || low) faults.push(`${name(one)} is off the screen`);
    for (const other of parts.slice(index + 1)) {
      const b = box(other);
      const shared = Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top);
      if (shared > 1) faults.push(`${name(one)} overlaps ${name(other)}`);
    }
  });
  for (const button of all("#bids button, #hand .playable")) {
    const { left, top } = box(button);
    const corners = [[3, 6], [19, 6], [3, 30], [19, 30]];
    const reached = corners.every(([x, y]) => button.contains(document.elementFromPoint(left + x, top + y)));
    if (!reached) faults.push(`${name(button)} cannot be tapped`);
  }
  return faults;
}"""


def assert_fits(page, scrolls=False, check=FAULTS):
    faults = {}
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        faults[width, height] = page.evaluate(check, scrolls)[:3]
    assert {size: found for size, found in faults.items() if found} == {}


@pytest.mark.parametrize("preset", FULL_SIZE_PRESETS)
def test_everything_fits_every_screen(visit, preset):
    deal(page := visit(**PHONE), preset)
    while page.locator("#hand .card").count() > Rules.preset(preset).tricks - 2:
        assert_fits(page)
        held = page.locator("#hand .card").count()
        if state(page) == "bid":
            choice = page.locator("#bids button").first.element_handle()
            choice.dispatch_event("click")
            choice.wait_for_element_state("hidden")
        else:
            page.locator("#hand .playable").first.dispatch_event("click")
            expect(page.locator("#hand .card")).to_have_count(held - 1)
        state(page)


@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_a_replay_overlaps_nothing_and_survives_a_reload(visit, preset):
    page = visit(**PHONE)
    page.select_option("#rules", preset)
    page.click("#watch")
    expect(page.locator("#status")).to_contain_text("Step 1 of", timeout=30_000)
    page.fill("#position", "11")
    expect(page.locator("#status")).to_contain_text("Step 12 of")
    assert_fits(page, scrolls=True)
    page.reload()
    expect(page.locator("#status")).to_contain_text("Step 12 of")
    assert page.is_visible("#broken") == (preset == "standard")
    assert "how strongly hard leans to a move" in page.inner_text("#advice")
    page.click("#auto")
    expect(page.locator("#auto")).to_have_text("Pause")
    page.click("#auto")
    stopped = page.inner_text("#status")
    page.wait_for_timeout(400)
    assert (page.inner_text("#auto"), page.inner_text("#status")) == ("Play", stopped)
    page.fill("#position", page.get_attribute("#position", "max"))
    expect(page.locator("#advice")).to_contain_text("Final score")


def test_a_game_survives_a_dead_server_and_a_closed_tab(visit, server):
    deal(page := visit(offline=True), nil_pass=2, target=300)
    server.stop()
    page.click("#bids [data-move=nil]")
    expect(page.locator("#offline")).to_be_visible()
    server.start()
    expect(page.locator("#status")).to_have_text("Pass 2 cards to your partner", timeout=20_000)
    expect(page.locator("#offline")).to_be_hidden()
    page.locator("#hand .playable").last.dblclick(delay=80)
    expect(page.locator("#status")).to_have_text("Pass 1 more card to your partner")
    hand = page.locator("#hand").aria_snapshot()
    assert hand.count(" of ") == 12
    other = visit()
    other.click("#unfinished button")
    state(other)
    assert other.locator("#hand").aria_snapshot() == hand
    expect(other.locator("#about")).to_contain_text("to 300")
    other.locator("#hand .playable").last.click()
    expect(other.locator("#hand .received")).to_have_count(2)
    expect(other.locator("#status")).to_contain_text("You received")


def test_new_game_asks_first(visit):
    deal(page := visit())
    hand = page.locator("#hand").aria_snapshot()
    for answer in ("#keep", "#abandon"):
        page.click("#open-setup")
        page.click("#start")
        page.click(answer)
        expect(page.locator("#setup")).to_be_hidden()
        assert (page.locator("#hand").aria_snapshot() == hand) == (answer == "#keep")


def test_the_command_lines_policy_and_rules_are_preselected_and_a_bad_upload_is_explained(visit, server):
    server.stop()
    server.start(policies=[str(DATA / "policy-v1.safetensors")], rules=["standard", str(DATA / "rules-v1.toml")])
    page = visit(offline=True)
    expect(page.locator("#level")).to_have_value("policy 1: policy-v1.safetensors")
    page.set_input_files("#record-file", DATA / "policy-v1.onnx")
    expect(page.locator("#setup-note")).to_contain_text("not a record of a Spades game")
    page.select_option("#level", "easy")
    deal(page, "house 1: rules-v1.toml")
    expect(page.locator("#about")).to_contain_text("rules-v1 · to 250")


def test_typed_numbers_outlast_a_change_of_rules(visit):
    (page := visit()).fill("#target", "350")
    page.select_option("#rules", "joker-deuce")
    assert [page.input_value(field) for field in ("#target", "#minimum_contract")] == ["350", "4"]


def test_a_lost_server_is_not_said_to_keep_a_watched_game(visit, server):
    (page := visit(offline=True)).click("#watch")
    expect(page.locator("#status")).to_contain_text("Step 1 of", timeout=30_000)
    server.stop()
    page.click("#forward")
    expect(page.locator("#offline")).to_contain_text("not saved")
    server.start()


CUT_OFF = """(scrolls) => {
  const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
  const parts = dialog.querySelectorAll(scrolls ? ".row *" : "button, a, select, input, th, td");
  const faults = [dialog, ...parts].filter((node) => {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    const covered = node.offsetWidth && !node.contains(document.elementFromPoint((left + right) / 2, bottom - 2));
    return left < 0 || top < 0 || right > innerWidth || bottom > innerHeight || covered;
  });
  if (dialog.scrollWidth > dialog.clientWidth) faults.push(dialog);
  return faults.map((node) => node.id || node.textContent);
}"""


@pytest.mark.parametrize("preset", ["classic", "six"])
def test_no_dialog_is_cut_off(visit, preset):
    (page := visit(**PHONE)).locator("#start").wait_for()
    assert_fits(page, check=CUT_OFF)
    deal(page, preset)
    page.click("#open-help")
    assert_fits(page, scrolls=True, check=CUT_OFF)
    page.keyboard.press("Escape")
    while state(page) != "sheet":
        choice = page.locator("#bids button:visible, #hand .playable:not(.back)").first.element_handle()
        choice.dispatch_event("click")
        choice.wait_for_element_state("hidden")
    assert_fits(page, check=CUT_OFF)
