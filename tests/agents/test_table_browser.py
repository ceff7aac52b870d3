"""The page in a real browser."""

import json
import os
import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from helpers import DATA
from spades_agents.table.server import make_app
from spades_env import read_records

READY = "#bidding:visible, #hand .playable, #sheet[open]"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = os.environ.get("SPADES_BROWSER") or next(found, None)
    assert path, "install Chromium, as `make test` does"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(make_app(seed=0), log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


@pytest.fixture
def visit(browser, address):
    """Opens the page with its pauses cut short, and fails the test on any console error or outside request."""
    faults, contexts = [], []

    def open_page(context=None, **options):
        contexts.append(context or browser.new_context(reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(90_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.add_init_script("""localStorage.spades ??= '{"pace": 0.001}'""")
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def deal(page, rules="standard"):
    page.select_option("#rules", rules)
    page.click("#start")
    page.locator("#bidding").wait_for()


def state(page):
    """Waits for something to do: the `sheet`, a `bid`, or a `card`."""
    page.locator(READY).first.wait_for()
    return "sheet" if page.is_visible("#sheet") else "bid" if page.is_visible("#bidding") else "card"


def play_hand(page, bid, card):
    while (now := state(page)) != "sheet":
        held = page.locator("#hand .card").count()
        bid() if now == "bid" else card()
        if now == "card":
            expect(page.locator("#hand .card")).to_have_count(held - 1, timeout=30_000)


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
