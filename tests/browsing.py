"""A real browser at a real server, for the tests of the table's page."""

import os
import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from spades_app.table.server import make_app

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
    """Opens the page with its pauses cut short, and fails the test on any console error or outside request."""
    faults, contexts, address = [], [], f"http://127.0.0.1:{server.port}/"

    def open_page(context=None, offline=False, clock=False, **options):
        contexts.append(context or browser.new_context(reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(40_000)
        page.on("console", lambda message: message.type == "error" and not offline and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.add_init_script("""localStorage.spades ??= '{"pace": 0.001}'""")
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
            expect(page.locator("#hand .card")).to_have_count(held - 1, timeout=30_000)
