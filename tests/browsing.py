"""A real browser at a real server, for the tests of the table's page."""

import os
import secrets
import shutil
import socket
import threading
import time

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from spades_app.table.saved import SavedGames
from spades_app.table.server import make_app
from spades_env import Game, GameRecord
from spades_env.records.record import HandRecord

READY = "#bidding:visible, #hand .playable, #sheet[open]"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
PATIENCE = 40_000
"""Milliseconds to wait for anything. Only a failing test waits so long, however slow the machine."""
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = os.environ.get("SPADES_BROWSER") or next(found, None)
    with sync_playwright() as playwright:
        if not (path or os.path.exists(playwright.chromium.executable_path)):
            assert not os.environ.get("SPADES_NEED_BROWSER"), "no browser was found, and SPADES_NEED_BROWSER is set"
            pytest.skip("NO BROWSER: the table's page is not tested. Install Chromium, or set SPADES_BROWSER")
        yield playwright.chromium.launch(executable_path=path or playwright.chromium.executable_path, args=QUIET)


class Server:
    """It can be stopped, and started again on the same port."""

    port = 0

    def start(self, **options):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(make_app(seed=0, **options), log_level="warning"))
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()


@pytest.fixture
def server():
    (running := Server()).start()
    yield running
    running.stop()


@pytest.fixture
def visit(browser, server):
    """Opens the page with its pauses cut short, and fails the test on any console error or outside request.

    `game` is the key of a saved game for the tab to go back to.
    """
    faults, contexts, address = [], [], f"http://127.0.0.1:{server.port}/"

    def open_page(context=None, offline=False, clock=False, game=None, **options):
        contexts.append(context or browser.new_context(reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and not offline and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.add_init_script("""localStorage.spades ??= '{"pace": 0.001}'""")
        if game:
            page.add_init_script(f"sessionStorage['spades-game'] ??= '{game}'")
        if clock:
            page.clock.install()
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def deal(page, rules="standard", **options):
    page.select_option("#rules", rules)
    for name, value in options.items():
        page.fill(f"#{name}", str(value))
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
            expect(page.locator("#hand .card")).to_have_count(held - 1)


def saved_game(rules, until, level="normal", partner=None, **standing):
    """Saves a first hand that is played until the condition holds, so that no test clicks its way there.

    Each seat makes its first legal move, but looks at its cards and bids as high as 3. Returns the game's key.
    """
    game = Game(rules, 0, **standing)
    record = GameRecord(game.rules, game.scores, game.bags)
    while not until(game):
        legal = [game.rules.action_names[action] for action in game.legal_actions()]
        game.step(next((move for move in ("look", "bid-3") if move in legal), legal[0]))
    record.hands.append(HandRecord.of(game))
    key = secrets.token_hex(16)
    heading = {"level": level, "partner": partner or level, "summary": f"{game.rules.name}, {level}", "over": False}
    SavedGames().save(key, heading, record)
    return key


def at_turn(phase, cards_played=0):
    """The condition that it is the person's turn, in this phase and after at least so many cards."""
    return lambda game: game.turn == 0 and game.phase == phase and len(game.plays) >= cards_played


def at_end_of_hand(game):
    return game.turn is None


def go_back_to(page, key):
    """Opens a saved game in a tab that is already open, which is quicker than a new one."""
    page.evaluate("(key) => sessionStorage.setItem('spades-game', key)", key)
    page.reload()
    return state(page)


class Person:
    """Makes real input events with timestamps of their own, so that a slow machine does not stretch a double tap.

    Its clock starts far ahead of the page's. So no press seems to have been made before the screen last changed.
    """

    def __init__(self, page):
        self.now = time.time() + 1000
        self._browser = page.context.new_cdp_session(page)

    def wait(self, seconds):
        self.now += seconds

    def _send(self, method, **event):
        self.wait(0.02)
        self._browser.send(f"Input.{method}", event | {"timestamp": self.now})

    def _touch(self, kind, *points):
        self._send("dispatchTouchEvent", type=kind, touchPoints=[{"x": x, "y": y} for x, y in points])

    def tap(self, x, y):
        self._touch("touchStart", (x, y))
        self._touch("touchEnd")

    def swipe(self, x, y, rise):
        self._touch("touchStart", (x, y))
        self._touch("touchMove", (x, y - rise))
        self.wait(0.1)  # Otherwise it is a fling, which the next tap only stops.
        self._touch("touchEnd")

    def spread_two_fingers(self, x, y):
        self._touch("touchStart", (x - 12, y), (x + 12, y))
        for reach in (30, 60, 90):
            self._touch("touchMove", (x - reach, y), (x + reach, y))
        self._touch("touchEnd")

    def click(self, x, y, pointer="mouse"):
        for kind in ("mousePressed", "mouseReleased"):
            self._send("dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1, pointerType=pointer)

    def press(self, key, control=False):
        """`key` is a character or Enter."""
        modifiers = 2 if control else 0
        text = "" if control else key.replace("Enter", "\r")
        self._send("dispatchKeyEvent", type="keyDown", key=key, text=text, modifiers=modifiers)
        self._send("dispatchKeyEvent", type="keyUp", key=key, modifiers=modifiers)


def corner_of(card):
    """A spot on a card that its neighbour does not cover."""
    box = card.bounding_box()
    return box["x"] + 8, box["y"] + 14
