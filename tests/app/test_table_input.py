"""No input makes a move that was not meant. The page's clock is the test's, so every pace runs at once."""

import pytest
from playwright.sync_api import expect

from browsing import PHONE, deal, state

pytestmark = pytest.mark.slow

SIDEWAYS = PHONE | {"viewport": {"width": 750, "height": 342}}
CARD = "#hand .playable:not(.back)"
GAP = 450
"""Milliseconds between the two halves of a double press, which is longer than the quick pace's pause."""
SHOWN = """() => [
  [...document.querySelectorAll("dialog[open]")].map((dialog) => dialog.id),
  document.querySelectorAll("#hand .selected, #hand .back").length,
  window.posted,
]"""
WATCH_REQUESTS = """() => {
  const real = fetch;
  window.posted = window.waiting = 0;
  window.fetch = async (path, options) => {
    posted += options.method === "POST";
    waiting += 1;
    const response = await real(path, options);
    const answer = await response.json();
    waiting -= 1;
    return { ok: response.ok, status: response.status, json: async () => answer };
  };
}"""


def swipe(page, x, y, rise):
    finger = page.context.new_cdp_session(page)
    for kind, points in (("touchStart", [y]), ("touchMove", [y - rise]), ("touchEnd", [])):
        page.wait_for_timeout(100 * (kind == "touchEnd"))  # Otherwise it is a fling, which the next tap only stops.
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": at} for at in points]})
    finger.detach()


def spot(target):
    box = target.bounding_box()
    return box["x"] + 8, box["y"] + 14


def answered(page):
    while page.evaluate("waiting"):
        pass


def wait_for(page, query):
    for _ in range(400):
        answered(page)
        if page.locator(query).count():
            return page.locator(query).first
        page.clock.run_for(3000)
    raise AssertionError(f"{query} never came")


def twice(page, how, query):
    """Acts on the target, and shows that the same input again changes nothing, whatever has come up under it."""
    target = wait_for(page, query)
    page.clock.run_for(600)
    (x, y), is_card = spot(target), "#hand" in query
    press = {
        "click": lambda: page.mouse.click(x, y),
        "tap": lambda: page.touchscreen.tap(x, y),
        "swipe": lambda: swipe(page, x, y, 60) if is_card else page.touchscreen.tap(x, y),
    }.get(how, lambda: page.keyboard.press(how))
    if how in ("Enter", "Space"):
        target.focus()
    elif how == "tap" and query == CARD:
        press()
    before = page.evaluate(SHOWN)
    press()
    page.wait_for_timeout(20)
    answered(page)
    page.clock.run_for(GAP)
    once = page.evaluate(SHOWN)
    press()
    press()
    page.wait_for_timeout(20)
    assert before != once == page.evaluate(SHOWN), query


@pytest.mark.parametrize("pace", ["0.5", "1", "1.5"])
@pytest.mark.parametrize("how", ["click", "tap", "swipe", "Enter", "Space"])
def test_a_doubled_input_takes_one_step_at_every_change_of_screen(visit, how, pace):
    page = visit(**SIDEWAYS, clock=True)
    page.select_option("#rules", "classic")
    page.select_option("#pace", pace)
    page.fill("#nil_pass", "2")
    page.evaluate(WATCH_REQUESTS)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    bid = "#bids [data-move={}]:visible".format
    look = bid("look") if how in ("Enter", "Space") else "#hand .playable.back"
    for query in ("#start", look, "#open-setup", "#cancel", "#open-help", "#help button", bid("nil"), *[CARD] * 3):
        twice(page, how, query)
    while wait_for(page, f"{CARD}, #sheet[open]").get_attribute("id") != "sheet":
        page.locator(CARD).first.dispatch_event("click")
    for query in ("#next", "#open-setup", "#start", "#keep", "#open-setup", "#start", "#abandon"):
        twice(page, how, query)
    expect(page.locator("#hand .back")).to_have_count(13)


def first_card(page):
    deal(page)
    page.click("#bids [data-move=bid-3]")
    assert state(page) == "card"
    return page.locator("#hand .playable")


def test_only_a_swipe_up_plays(visit):
    x, y = spot(first_card(page := visit(**PHONE)).first)
    page.touchscreen.tap(x, y)
    expect(page.locator("#hand .selected")).to_have_count(1)
    swipe(page, x, y, -40)
    expect(page.locator("#hand .selected")).to_have_count(0)
    expect(page.locator("#hand .card")).to_have_count(13)
    swipe(page, x, y, 60)
    expect(page.locator("#hand .card")).to_have_count(12)


def test_tab_and_the_arrows_share_one_place(visit):
    deal(page := visit(), nil_pass=2)
    page.click("#bids [data-move=nil]")
    assert state(page) == "card"
    for key in ("ArrowRight", "Tab", "Tab", "ArrowRight", "Shift+Tab"):
        page.keyboard.press(key)
    assert page.locator("#hand .selected").count() == 1
    expect(page.locator("#hand .card").nth(2)).to_be_focused()
    expect(page.locator("#hand .selected")).to_be_focused()
