"""The page in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from browsing import PHONE, Person, at_turn, corner_of, deal, go_back_to, play_hand, saved_game, state
from helpers import DATA
from spades_env import Rules, read_records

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
    person = Person(page)
    west, partner, east = (page.locator(".seat").nth(seat).bounding_box() for seat in (1, 2, 3))
    assert west["x"] < partner["x"] < east["x"] <= 390 - east["width"]
    assert partner["y"] < west["y"] < page.locator("#hand").bounding_box()["y"]

    def card():
        held = page.locator("#hand .card").count()
        x, y = corner_of(page.locator("#hand .playable").first)
        person.wait(1)
        if held % 2:
            person.tap(x, y)
            expect(page.locator("#hand .selected")).to_have_count(1)
            assert page.locator("#hand .card").count() == held
            person.tap(x, y)
        else:
            person.swipe(x, y, 70)

    page.tap("#bids [data-move=bid-3]")
    play_hand(page, None, card)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_blind_cards_hints_reloads_and_two_tabs(visit):
    page = visit()
    deal(page, "classic")
    expect(page.locator("#hand .back")).to_have_count(13)
    page.locator("#hand .back").last.click()
    expect(page.locator("#evaluation")).to_contain_text("tricks")
    page.click("#hint")
    page.locator("#bids .advised").wait_for()
    expect(page.locator("#advice")).to_contain_text(re.compile("^Bid .*Preference is.*The chance is"))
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


def test_a_replay_survives_a_reload_and_can_be_downloaded(visit, tmp_path):
    page = visit()
    page.fill("#target", "100")
    page.click("#watch")
    expect(page.locator("#status")).to_contain_text("Step 1 of")
    with page.expect_download() as download:
        page.click("#download-watched")
    download.value.save_as(tmp_path / "game.jsonl")
    (record,) = read_records(tmp_path / "game.jsonl")
    assert record.players == ["normal"] * 4
    page.click("#forward")
    expect(page.locator("#status")).to_contain_text("Step 2 of")
    page.reload()
    expect(page.locator("#status")).to_contain_text("Step 2 of")
    expect(page.locator("#advice thead")).to_contain_text("Preference of hard")
    expect(page.locator("#advice")).to_contain_text("normal follows written rules")
    page.fill("#position", page.get_attribute("#position", "max"))
    expect(page.locator("#advice")).to_contain_text("Final score")
    assert page.locator("#advice tbody b").all_inner_texts() == [str(score) for score in record.hands[-1].scores]


def test_a_replay_plays_by_itself_until_it_is_paused(visit):
    page = visit(clock=True)
    page.select_option("#pace", "1")
    page.set_input_files("#record-file", DATA / "record-v1.jsonl")
    expect(page.locator("#status")).to_contain_text("Step 1 of")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.click("#auto")
    expect(page.locator("#status")).to_contain_text("Step 2 of")
    page.clock.run_for(1000)
    expect(page.locator("#status")).to_contain_text("Step 3 of")
    expect(page.locator("#auto")).to_have_text("Pause")
    page.click("#auto")
    page.clock.run_for(5000)
    expect(page.locator("#auto")).to_have_text("Play")
    page.click("#back")
    expect(page.locator("#status")).to_contain_text("Step 2 of")


def test_every_game_of_a_file_can_be_watched(visit, tmp_path):
    opening, hand, *_ = (DATA / "record-v1.jsonl").read_text().splitlines()
    games = [
        [json.dumps(json.loads(opening) | changes), hand, '{"end": 1}']
        for changes in ({}, {"rules": {"nil_bonsu": 50}}, {"players": ["third"] * 4})
    ]
    (path := tmp_path / "games.jsonl").write_text("\n".join(line for game in games for line in game))
    page = visit(offline=True)
    page.locator("#start").wait_for()
    page.set_input_files("#record-file", path)
    expect(page.locator("#game-number option:checked")).to_have_text("Game 1 of 3")
    page.select_option("#game-number", "2")
    expect(page.locator("#problem")).to_contain_text("Game 2 of the file, line 4: unknown option 'nil_bonsu'")
    expect(page.locator("#game-number")).to_have_value("1")
    page.select_option("#game-number", "3")
    expect(page.locator("#advice h2")).to_contain_text("third")
    page.reload()
    expect(page.locator("#game-number option:checked")).to_have_text("Game 3 of 3")


@pytest.mark.parametrize("answer_arrives", [True, False])
def test_a_game_that_is_left_in_its_last_trick_is_offered_again_and_counts_once(visit, answer_arrives):
    key = saved_game(Rules(hand_limit=1), at_turn("play", cards_played=48))
    page = visit(game=key, clock=True)
    state(page)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    if answer_arrives:
        page.locator("#hand .playable").dispatch_event("click")
        expect(page.locator("#hand .card")).to_have_count(0)
    else:
        (frame,) = page.request.get(f"{page.url}api/games/{key}").json()["frames"]
        move = {"version": frame["version"], "action": frame["legal"][0]}
        page.request.post(f"{page.url}api/games/{key}/move", data=move)
    page.evaluate("sessionStorage.setItem('spades-game', '')")
    page.reload()
    page.clock.resume()
    one_result = re.compile("normal: (1 won, 0 lost|0 won, 1 lost)")
    expect(page.locator("#tally")).to_contain_text(one_result if answer_arrives else "No games finished")
    with page.expect_response("**/finish"):
        page.click("#unfinished button")
    page.click("#next")
    expect(page.locator("#tally")).to_contain_text(one_result)
    assert page.request.get(f"{page.url}api/options").json()["unfinished"] == []


def test_bags_are_red_only_near_a_penalty(visit):
    page = visit()
    for options, bags, warned in [
        ({}, [7, 8], ["8 bags !"]),
        ({"bag_limit": 1}, [0, 0], []),
        ({"bag_limit": 2}, [0, 1], ["1 bag !"]),
        ({"bag_penalty": 0}, [0, 9], []),
    ]:
        go_back_to(page, saved_game(Rules(**options), at_turn("bid"), bags=bags))
        assert page.locator(".bags.danger").all_inner_texts() == warned


def test_a_game_survives_a_dead_server_and_a_closed_tab(visit, server):
    deal(page := visit(offline=True), nil_pass=2, target=300)
    server.stop()
    page.click("#bids [data-move=nil]")
    expect(page.locator("#offline")).to_be_visible()
    server.start()
    expect(page.locator("#status")).to_have_text("Pass 2 cards to your partner")
    expect(page.locator("#offline")).to_be_hidden()
    page.locator("#hand .playable").last.click()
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


def test_a_failed_resume_leaves_the_game_in_play_and_a_fault_is_not_retried(visit):
    other = saved_game("standard", at_turn("bid"))
    playing = saved_game("standard", at_turn("bid"))
    page = visit(game=playing, offline=True)
    state(page)
    page.route(f"**/games/{other}", lambda route: route.fulfill(status=500, body="Internal Server Error"))
    page.click("#open-setup")
    page.click("#unfinished button")
    expect(page.locator("#setup-note")).to_contain_text("could not be resumed: The server failed (500)")
    assert page.evaluate("sessionStorage['spades-game']") == playing
    page.click("#cancel")
    page.click("#bids [data-move=nil]")
    expect(page.locator(".seat.own .bid")).to_have_text("bid nil")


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
    page.set_input_files("#record-file", {"name": "huge.jsonl", "mimeType": "text/plain", "buffer": b" " * (3 << 20)})
    expect(page.locator("#setup-note")).to_contain_text("too large")
    page.select_option("#level", "easy")
    deal(page, "house 1: rules-v1.toml")
    expect(page.locator("#about")).to_contain_text("rules-v1 · to 250")


def test_help_is_for_the_game_on_the_table_or_else_the_selected_rules(visit, server):
    server.stop()
    server.start(rules=[str(DATA / "rules-v1.toml")])
    page = visit()
    page.locator("#start").wait_for()
    page.keyboard.press("Escape")
    page.click("#open-help")
    expect(page.locator("#help")).to_contain_text("a score reaches 250")
    page.click("#help button")
    page.click("#open-setup")
    deal(page, target=300)
    page.click("#open-setup")
    page.select_option("#rules", "whiz")
    page.click("#cancel")
    page.click("#open-help")
    expect(page.locator("#help")).to_contain_text("a score reaches 300")


def test_a_typed_number_outlasts_a_change_of_rules_unless_they_have_their_own(visit):
    page = visit()

    def numbers():
        return [page.input_value(field) for field in ("#target", "#minimum_contract")]

    page.fill("#target", "350")
    page.fill("#minimum_contract", "0")
    page.select_option("#rules", "joker-deuce")
    assert numbers() == ["350", "4"]
    page.select_option("#rules", "standard")
    assert numbers() == ["350", "0"]
    deal(page, "joker-deuce", minimum_contract=5)
    page.click("#open-setup")
    page.locator("#start").wait_for()
    assert numbers() == ["350", "5"]


def test_a_lost_server_is_not_said_to_keep_a_watched_game(visit, server):
    (page := visit(offline=True)).click("#watch")
    expect(page.locator("#status")).to_contain_text("Step 1 of")
    server.stop()
    page.click("#forward")
    expect(page.locator("#offline")).to_contain_text("not saved")
    server.start()
