"""A function from prompts to replies as a bot, and demonstrations in words."""

import itertools
import json
import re
import threading
import zlib

import gymnasium
import numpy as np
import pytest

from helpers import REQUEST, VARIANTS
from spades_agents import BotError, demonstrations, play_match, text_bot
from spades_env import Game, SpadesError, text_env
from spades_env.prompts import PROMPT_VERSION, Goal, prompt_for


def legal_moves(prompt):
    return re.search(r"^Your legal moves: (.*)$", prompt, re.MULTILINE)[1].split()


def steady(prompt):
    """A model that is always legal, and whose choice depends on every word of the prompt."""
    moves = legal_moves(prompt)[:4]
    return f"I have thought it over. <move>{moves[zlib.crc32(prompt.encode()) % len(moves)]}</move>"


def right_at_the_third_try(prompt):
    refusals = prompt.count("Your reply was refused")
    return [None, "<move>nil</move> <move>2C</move>", steady(prompt)][refusals]


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("rules", ["standard", "solo", VARIANTS["passing"]], ids=["standard", "solo", "passing"])
def test_the_arena_sends_each_seats_prompts_and_the_transcript_follows_the_records(tmp_path, rules):
    path = tmp_path / "replies.jsonl"
    bot = text_bot(steady, name="steady", transcript=path)
    records = []
    result = play_match(bot, "normal", hands=2, rules=rules, record=records.append)
    assert result.bots["steady"]["settings"] == {"prompt_version": PROMPT_VERSION, "retries": 2}

    lines = lines_of(path)
    game_of_record = {line["record"]: line["game"] for line in lines if "record" in line}
    replies = [line for line in lines if "reply" in line]
    assert (bot.replies, bot.illegal_replies) == (len(replies), 0)
    for place, record in enumerate(records, 1):
        (hand,) = record.hands
        table = text_env(rules, episode="hand")
        table.reset(options={"hands": hand.hands, "dealer": hand.dealer})
        choices = []
        for move in hand.moves:
            *_, info = table.last()
            prompt = prompt_for(table.game, table.game.turn, Goal.CHARGED_MARGIN)
            if record.players[table.game.turn] == "steady" and len(info["legal_moves"]) > 1:
                choices.append((table.game.turn, prompt, steady(prompt), move))
            table.step(move)
        asked = [line for line in replies if line["game"] == game_of_record[place]]
        assert [(line["seat"], line["prompt"], line["reply"], line["move"]) for line in asked] == choices != []


def test_it_is_told_each_fault_and_asked_again(tmp_path):
    path = tmp_path / "replies.jsonl"
    bot = text_bot(right_at_the_third_try, transcript=path)
    move = bot.move(REQUEST)
    first, second, third = lines_of(path)
    assert [line["move"] for line in (first, second, third)] == [None, None, move]
    assert "has no move" in first["fault"] and first["fault"] in second["prompt"]
    assert "several" in second["fault"] and second["fault"] in third["prompt"]
    assert (bot.replies, bot.illegal_replies) == (3, 2)


def test_when_the_retries_run_out_the_match_decides():
    bot = text_bot(right_at_the_third_try, retries=1)
    with pytest.raises(BotError, match=r"no legal reply with retries=1.*several"):
        play_match(bot, "normal", hands=2)
    assert play_match(bot, "normal", hands=2, illegal="forfeit").win_rate == 0

    bot = text_bot(right_at_the_third_try, retries=1)
    result = play_match(bot, "normal", hands=2, illegal="random")
    assert bot.replies == bot.illegal_replies == 2 * result.illegal_moves[0] > 0


def test_it_is_asked_about_several_games_at_once_with_the_same_result():
    calls = itertools.count()
    both_are_waiting = threading.Barrier(2, timeout=60)

    def ask(prompt):
        if next(calls) < 2:
            both_are_waiting.wait()
        return steady(prompt)

    together = play_match(text_bot(ask), text_bot(steady, name="other"), hands=8, concurrency=2)
    assert together == play_match(text_bot(steady), text_bot(steady, name="other"), hands=8)


def test_the_matchs_timeout_holds_unless_the_bot_has_its_own():
    is_over = threading.Event()

    def hang(_prompt):
        is_over.wait()

    try:
        with pytest.raises(BotError, match=r"no answer in 0\.01 seconds"):
            play_match(text_bot(hang, retries=0), "easy", hands=2, timeout=0.01)
        with pytest.raises(BotError, match=r"no answer in 0\.02 seconds"):
            play_match(text_bot(hang, retries=0, timeout=0.02), "easy", hands=2, timeout=0.01)
    finally:
        is_over.set()


def test_no_retry_is_made_after_a_timeout():
    is_over = threading.Event()
    callers = []

    def slow_and_wrong(_prompt):
        callers.append(threading.current_thread())
        is_over.wait()

    with pytest.raises(BotError, match="no answer"):
        play_match(text_bot(slow_and_wrong, retries=5), "easy", hands=2, timeout=0.2)
    is_over.set()
    for caller in callers[:1]:
        caller.join()
    assert len(callers) <= 1


def test_a_match_tells_the_model_what_it_scores():
    prompts = []
    bot = text_bot(lambda prompt: prompts.append(prompt), retries=0)
    play_match(bot, "easy", hands=2, illegal="forfeit")
    assert "penalty at once, which is 10 points" in prompts[-1] and "reaches 500" not in prompts[-1]
    play_match(bot, "easy", games=2, illegal="forfeit")
    assert "penalty at once" not in prompts[-1] and "reaches 500" in prompts[-1]


def test_bots_from_a_factory_keep_their_name_and_note_each_record_once(tmp_path):
    path = tmp_path / "replies.jsonl"

    def make(rules, seed):
        return text_bot(steady, name="my-model", transcript=path)

    assert play_match(make, make, hands=2, record=lambda _: None).entrants == ("my-model", "my-model")
    assert [line["record"] for line in lines_of(path) if "record" in line] == [1, 2]


def test_a_mistake_in_the_function_is_not_scored_as_the_models():
    async def ask(prompt):
        return steady(prompt)

    with pytest.raises(SpadesError, match="not an async one"):
        text_bot(ask)
    with pytest.raises(BotError, match="must return text"):
        play_match(text_bot(lambda _prompt: {"content": "nil"}), "easy", hands=2, illegal="random")


def test_a_transcript_is_added_only_to_a_transcript(tmp_path):
    path = tmp_path / "replies.jsonl"
    for _ in range(2):
        text_bot(steady, transcript=path).move(REQUEST)
    assert len(lines_of(path)) == 2
    path.write_text('{"format": "spades-record"}\n')
    with pytest.raises(SpadesError, match="is not a transcript"):
        text_bot(steady, transcript=path)
    assert lines_of(path) == [{"format": "spades-record"}]


def test_it_plays_from_an_observation_and_beside_a_learner():
    game = Game("whiz", seed=0)
    assert text_bot(steady, "whiz").act(game.observe(game.turn)) in game.legal_actions()

    bot = text_bot(steady)
    table = gymnasium.make("spades_agents:Spades-v0", opponents=bot, rules="three")
    table.reset(seed=0, options={"dealer": 2})
    assert bot.replies > 0


@pytest.mark.parametrize(("rules", "episode"), [("standard", "game"), (VARIANTS["passing"], "hand")])
def test_demonstrations_in_words_are_the_choices_in_the_arrays(tmp_path, rules, episode):
    path = tmp_path / "chats.jsonl"
    transcript = tmp_path / "replies.jsonl"
    teacher = text_bot(steady, transcript=transcript)
    data = demonstrations(teacher, hands=3, rules=rules, view="raw", episode=episode, chat_file=path)
    chats = [line["messages"] for line in lines_of(path)]
    assert [[message["role"] for message in chat] for chat in chats] == [["user", "assistant"]] * len(chats)
    assert [prompt["content"] for prompt, _ in chats] == [line["prompt"] for line in lines_of(transcript)]

    assert ("Only this one hand" in chats[0][0]["content"]) == (episode == "hand")

    move_names = np.array(text_env(rules).action_names)
    chosen = move_names[data["action"][data["action_mask"].sum(axis=1) > 1]]
    assert [reply["content"] for _, reply in chats] == [f"<move>{move}</move>" for move in chosen]
    with pytest.raises(SpadesError, match="never overwrite"):
        demonstrations(hands=1, chat_file=path)
