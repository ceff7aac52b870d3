"""No input makes a move that was not meant. Each test sets the page's clock, or gives its input timestamps."""

import time

import pytest
from playwright.sync_api import expect

from browsing import PHONE, Person, at_end_of_hand, at_turn, corner_of, go_back_to, saved_game, state
from spades_env import Rules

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


def twice(page, person, how, query):
    """Acts on the target, and shows that the same input again changes nothing, whatever has come up under it."""
    target = wait_for(page, query)
    page.clock.run_for(600)
    person.wait(1)
    x, y = corner_of(target)
    press = {
        "click": lambda: person.click(x, y),
        "tap": lambda: person.tap(x, y),
        "swipe": lambda: person.swipe(x, y, 60) if "#hand" in query else person.tap(x, y),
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


# The quick pace brings up the most within a double press, and the guard is the same at all of the menu's paces.
@pytest.mark.parametrize(
    ("how", "pace"), [("click", "0.5"), ("tap", "0.5"), ("swipe", "1"), ("Enter", "0.5"), ("Space", "1.5")]
)
def test_a_doubled_input_takes_one_step_at_every_change_of_screen(visit, how, pace):
    page = visit(**SIDEWAYS, clock=True)
    person = Person(page)
    page.select_option("#rules", "classic")
    page.select_option("#pace", pace)
    page.fill("#nil_pass", "2")
    page.evaluate(WATCH_REQUESTS)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    bid = "#bids [data-move={}]:visible".format
    look = bid("look") if how in ("Enter", "Space") else "#hand .playable.back"
    for query in ("#start", look, "#open-setup", "#cancel", "#open-help", "#help button", bid("nil"), *[CARD] * 3):
        twice(page, person, how, query)
    while wait_for(page, f"{CARD}, #sheet[open]").get_attribute("id") != "sheet":
        page.locator(CARD).first.dispatch_event("click")
    for query in ("#next", "#open-setup", "#start", "#keep", "#open-setup", "#start", "#abandon"):
        twice(page, person, how, query)
    expect(page.locator("#hand .back")).to_have_count(13)


BLOCK_THE_PAGE = "() => { for (const start = performance.now(); performance.now() - start < 600; ); }"
BOXES = "(nodes) => nodes.map((node) => node.getBoundingClientRect().toJSON())"


def centre_of(page, query):
    box = page.locator(query).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def spot_in_both(box, other_boxes):
    """The middle of an area that the box shares with one of the others."""
    for other in other_boxes:
        left, top = (max(box[side], other[side]) for side in ("left", "top"))
        right, bottom = (min(box[side], other[side]) for side in ("right", "bottom"))
        if min(right - left, bottom - top) > 8:
            return (left + right) / 2, (top + bottom) / 2
    raise AssertionError("no bid comes up under the button, so this screen shows nothing")


def expect_bid(page, bid):
    expect(page.locator(".seat.own .bid")).to_have_text(f"bid {bid}")


def expect_cards(page, count):
    expect(page.locator("#hand .card")).to_have_count(count)


def expect_that_nothing_was_bid(page, person):
    """Input is handled in order, so a bid that is made now stands only if none came before it."""
    person.wait(1)
    person.tap(*centre_of(page, "#bids [data-move=nil]"))
    expect_bid(page, "nil")


@pytest.mark.parametrize(
    ("rules", "until", "button"),
    [
        (Rules(blind="always"), at_turn("blind"), "#bids [data-move=look]"),
        (Rules(blind="never"), at_end_of_hand, "#next"),
    ],
    ids=["look", "next-hand"],
)
def test_a_double_tap_bids_nothing_though_the_page_is_blocked_between_the_taps(visit, rules, until, button):
    page = visit(**(PHONE | {"viewport": {"width": 360, "height": 640}}), game=saved_game(rules, at_turn("bid")))
    state(page)
    bids = page.locator("#bids [data-move^=bid]").evaluate_all(BOXES)
    person = Person(page)
    for press in (person.tap, person.click):
        go_back_to(page, saved_game(rules, until))
        (box,) = page.locator(button).evaluate_all(BOXES)
        spot = spot_in_both(box, bids)
        press(*spot)
        page.locator("#bids [data-move=bid-1]").wait_for()
        assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).matches('[data-move^=bid]')", spot)
        page.evaluate(BLOCK_THE_PAGE)
        person.wait(0.1)
        press(*spot)
        expect_that_nothing_was_bid(page, person)


def test_a_press_that_was_made_before_the_bids_came_up_bids_nothing(visit):
    before_the_bids = time.time() - 10
    page = visit(**PHONE, game=saved_game("standard", at_turn("bid")))
    state(page)
    late = Person(page)
    late.now = before_the_bids
    late.tap(*centre_of(page, "#bids [data-move=bid-5]"))
    late.click(*centre_of(page, "#bids [data-move=bid-7]"))
    late.press("3")
    expect_that_nothing_was_bid(page, Person(page))


def test_a_double_click_passes_one_card(visit):
    page = visit(game=saved_game(Rules(nil_pass=2), at_turn("bid")))
    page.click("#bids [data-move=nil]")
    person = Person(page)
    spot = corner_of(page.locator(CARD).nth(6))
    person.click(*spot)
    expect(page.locator("#status")).to_have_text("Pass 1 more card to your partner")
    kept = page.locator(CARD).evaluate_all("(cards) => cards.slice(1).map((card) => card.dataset.move)")
    person.click(*spot)
    person.wait(1)
    person.click(*corner_of(page.locator(CARD).first))
    expect(page.locator("#hand .received")).to_have_count(2)
    assert [page.locator(f"#hand [data-move='{card}']").count() for card in kept] == [1] * 11


def first_lead(visit, rules="standard", **options):
    """The page at the person's first card of a hand, which is a lead."""
    rules = Rules.load(rules)
    dealer = rules.players - 1 if rules.opener == "left" else 1
    page = visit(**options, game=saved_game(rules, at_turn("play"), dealer=dealer))
    assert state(page) == "card"
    return page


START_THE_TURN_AGAIN = """async () => {
  const { currentOffer, offerMoves } = await import("./offer.js");
  offerMoves(currentOffer().frame, currentOffer().onChoice);
}"""


def test_a_mouse_button_that_is_held_into_the_turn_plays_nothing(visit):
    page = first_lead(visit)
    page.evaluate(WATCH_REQUESTS)
    page.locator(CARD).first.hover(position={"x": 8, "y": 40})
    page.mouse.down()
    page.evaluate(START_THE_TURN_AGAIN)
    page.mouse.up()
    assert page.evaluate("posted") == 0
    Person(page).click(*corner_of(page.locator(CARD).last))
    expect_cards(page, 12)


def test_only_a_swipe_up_plays(visit):
    page = first_lead(visit, **PHONE)
    person = Person(page)
    x, y = corner_of(page.locator(CARD).first)
    person.tap(x, y)
    expect(page.locator("#hand .selected")).to_have_count(1)
    person.swipe(x, y, -40)
    expect(page.locator("#hand .selected")).to_have_count(0)
    expect_cards(page, 13)
    person.swipe(x, y, 60)
    expect_cards(page, 12)


SPOTS_LOST_BY_RISING = """() => {
  const cardAt = ([x, y]) => document.elementFromPoint(x, y)?.closest(".card");
  const lost = [];
  for (const card of document.querySelectorAll("#hand .playable")) {
    document.getElementById("hand").focus();
    const { left, top, bottom } = card.getBoundingClientRect();
    const spots = [1, 4, 15].flatMap((x) => [top + 1, bottom - 11, bottom - 4, bottom - 1].map((y) => [left + x, y]));
    const spotsOnCard = spots.filter((spot) => cardAt(spot) === card);
    card.focus();
    if (card.getBoundingClientRect().top >= top) lost.push(`${card.dataset.move} did not rise`);
    lost.push(...spotsOnCard.filter((spot) => cardAt(spot) !== card));
  }
  document.getElementById("hand").focus();
  return lost;
}"""


@pytest.mark.parametrize("rules", ["standard", "three"])
def test_a_second_tap_plays_the_card_that_the_first_chose(visit, rules):
    page = first_lead(visit, rules, **PHONE)
    assert page.evaluate(SPOTS_LOST_BY_RISING) == []
    card = page.locator(CARD).last
    name, box = card.get_attribute("data-move"), card.bounding_box()
    person = Person(page)
    for _ in range(2):
        person.tap(box["x"] + 8, box["y"] + box["height"] - 3)
    expect(page.locator(f"#hand [data-move='{name}']")).to_have_count(0)


FINGERS_ARE_PENS = "() => { Object.defineProperty(PointerEvent.prototype, 'pointerType', { get: () => 'pen' }); }"


@pytest.mark.parametrize("has_touch_events", [False, True])
def test_a_pen_plays_as_a_finger_does(visit, has_touch_events):
    """On Windows a pen's events are like a mouse's. On a phone or an iPad it sends touch events too."""
    page = first_lead(visit, **PHONE)
    person = Person(page)
    if has_touch_events:
        page.evaluate(FINGERS_ARE_PENS)
    tap = person.tap if has_touch_events else lambda x, y: person.click(x, y, pointer="pen")
    spot = corner_of(page.locator(CARD).first)
    tap(*spot)
    expect(page.locator("#hand .selected")).to_have_count(1)
    tap(*spot)
    expect_cards(page, 12)


LISTEN_AFTER_THE_PAGE = """() => {
  window.leftToTheBrowser = [];
  for (const type of ["keydown", "touchend"]) {
    addEventListener(type, (event) => event.defaultPrevented || leftToTheBrowser.push(event.key ?? type));
  }
}"""


def test_the_browser_can_zoom(visit):
    page = first_lead(visit, **PHONE)
    page.evaluate(LISTEN_AFTER_THE_PAGE)
    person = Person(page)
    for key in "++--00":
        person.press(key, control=True)
    for _ in range(2):
        person.tap(*centre_of(page, "#centre"))
    assert page.evaluate("leftToTheBrowser") == [*"++--00", "touchend", "touchend"]
    person.spread_two_fingers(*centre_of(page, "#hand"))
    page.wait_for_function("() => visualViewport.scale > 1")
    expect_cards(page, 13)


def test_a_typed_bid_is_made_only_when_it_is_certain(visit):
    page = visit()
    person = Person(page)
    typing = {"1 0": 10, "1 Enter": 1, "1 7 4": 4, "0": "nil", "1 1 Enter": 11, "1 1 4": 4, "1 1 1 Enter": 1}
    for keys, bid in typing.items():
        go_back_to(page, saved_game("standard", at_turn("bid")))
        for key in keys.split():
            person.press(key)
        expect_bid(page, bid)
        expect(page.locator("#hand .playable:focus-visible")).to_have_count(1)


def test_a_turn_leaves_the_focus_on_the_menu(visit):
    page = visit(game=saved_game("standard", at_turn("bid")))
    state(page)
    person = Person(page)
    page.focus("#hint")
    person.press("3")
    assert state(page) == "card"
    expect(page.locator("#hint")).to_be_focused()
    person.press("Enter")
    expect(page.locator("#hand .advised")).to_have_count(1)
    expect_cards(page, 13)


def test_the_score_sheet_waits_for_help_to_be_closed(visit):
    page = visit(game=saved_game("standard", at_turn("play", cards_played=48)))
    state(page)
    page.click("#open-help")
    page.locator(CARD).dispatch_event("click")
    expect_cards(page, 0)
    expect(page.locator("#status")).to_contain_text("Trick to")
    page.evaluate("new Promise((wake) => setTimeout(wake, 10))")  # It ends after the page's own pause of 1.4 ms.
    expect(page.locator("dialog[open]")).to_have_id("help")
    page.keyboard.press("Escape")
    expect(page.locator("dialog[open]")).to_have_id("sheet")


def test_tab_and_the_arrows_share_one_place(visit):
    page = first_lead(visit, Rules(break_spades=False))
    for key in ("ArrowRight", "Tab", "Tab", "ArrowRight", "Shift+Tab"):
        page.keyboard.press(key)
    assert page.locator("#hand .selected").count() == 1
    expect(page.locator("#hand .card").nth(2)).to_be_focused()
    expect(page.locator("#hand .selected")).to_be_focused()
