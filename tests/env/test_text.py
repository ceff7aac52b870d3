"""The environment in words: its prompts, and how it reads a reply."""

import itertools
import random
import re
import zlib

import pytest

from helpers import every_kind, names, pick, positions
from spades_env import Game, IllegalActionError, Rules, env, text_env
from spades_env.help import help_for
from spades_env.prompts import HOW_TO_REPLY, MAX_REPLY, PROMPT_VERSION, Goal, prompt_for

CARD = r"\b(?:[2-9TJQKA][CDHS]|[BL]J)\b"
SUITED = [[rank + suit for rank in "23456789TJQKA"] for suit in "CDHS"]


def at_the_first_lead(**options):
    """Seat 0 is to lead, and holds all the clubs."""
    table = text_env(**options)
    table.reset(seed=0, options={"hands": SUITED, "dealer": 3})
    for _ in range(4):
        table.step("<move>bid-3</move>")
    return table


def line_of(prompt, label):
    (line,) = re.findall(f"^{label}: (.*)$", prompt, re.MULTILINE)
    return line


@every_kind
def test_a_hand_in_words_is_the_same_hand_and_each_prompt_tells_it_truly(rules):
    in_words = text_env(rules, episode="hand")
    in_numbers = env(rules, episode="hand")
    far_behind = {"scores": [-100] + [100] * (rules.teams - 1)}
    in_words.reset(seed=1, options=far_behind)
    in_numbers.reset(seed=1, options=far_behind)
    draw = random.Random(0)
    for agent in in_words.agent_iter():
        prompt, *outcome, info = in_words.last()
        observation, *same_outcome, _ = in_numbers.last()
        assert (agent, outcome) == (in_numbers.agent_selection, same_outcome)
        assert prompt in in_words.observation_space(agent)
        game = in_numbers.game
        if game.turn is None:
            assert "<move>" not in prompt and info["legal_moves"] == []
            in_words.step(None)
            in_numbers.step(None)
            continue

        rules_text, position = prompt.split("You are seat ")
        assert all(paragraph in rules_text for topic, paragraph in help_for(rules, str).items() if topic != "The end")
        assert line_of(position, "Your legal moves").split() == info["legal_moves"] == names(game, game.legal_actions())
        if game.phase == "blind":
            assert re.findall(CARD, position) == []
        else:
            assert line_of(position, "Your cards").split() == names(game, game.hand(game.turn))
        action = pick(observation["action_mask"], draw)
        in_words.step(f"Let me think.\n<move>{rules.action_names[action]}</move>")
        in_numbers.step(action)
    assert in_words.record() == in_numbers.record()


def test_a_pass_is_shown_to_the_partners_alone():
    game = Game(Rules(nil_pass=1), 0, hands=SUITED, dealer=3)
    for move in ("nil", "bid-3", "bid-3", "bid-3", "AC"):
        game.step(move)
    assert "You gave: AC" in prompt_for(game, 0)
    assert "You received: AC" in prompt_for(game, 2) and "Choose a card to pass" in prompt_for(game, 2)
    assert "AC" not in prompt_for(game, 1) and "<move>" not in prompt_for(game, 1)


def test_a_promoted_card_leads_spades():
    rules = Rules.preset("joker-deuce", break_spades=False)
    deck = list(rules.deck)
    game = Game(rules, 0, hands=[deck[39:], deck[:13], deck[13:26], deck[26:39]], dealer=3)
    for move in ("bid-3", "bid-3", "bid-3", "bid-3", "2D"):
        game.step(move)
    prompt = prompt_for(game, 1)
    assert "from the top: BJ, LJ, 2S, 2D." in prompt and "BJ is the big joker" in prompt
    assert "The suit led is spades, and seat 0 has the best card so far." in prompt


def test_a_tie_break_is_announced():
    rules = Rules(hand_limit=2)
    assert "is being played off" in prompt_for(Game(rules, 0, hands_left=0), 0)
    assert "is being played off" not in prompt_for(Game(rules, 0), 0)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "ends when a score reaches 500, or falls to -201."),
        ({"floor": None}, "ends when a score reaches 500. The highest"),
        ({"target": None}, "ends when a score falls to -201."),
        ({"target": None, "floor": None, "hand_limit": 3}, "no target score. At the latest, it ends after hand 3."),
        ({"nil_tricks_count": False}, "do not count for the contract"),
        ({"nil_pass": 2}, "Blind nil wins or loses 200. No cards are passed after it."),
        ({"blind_timing": "first"}, "before any ordinary bid. The only blind bid is nil."),
        ({"removed": Rules().deck[:-4]}, "only these cards: JS, QS, KS, AS."),
    ],
)
def test_the_rules_in_a_prompt_are_those_in_play(options, said):
    prompt = prompt_for(Game(Rules(**options), 0), 0)
    assert said in prompt and "100000" not in prompt


@pytest.mark.parametrize(
    ("episode", "reward", "said"),
    [
        ("Game", "Margin", "reaches 500"),
        ("hand", "win-chance", "reaches 500"),
        ("hand", "margin", "than your opponents, by as many as you can."),
        ("hand", "points", "as many points in it as you can."),
        ("hand", "win", "the most points in it wins."),
    ],
)
def test_a_prompt_says_what_is_scored(episode, reward, said):
    prompt = at_the_first_lead(episode=episode, reward=reward).observe("player_0")
    assert said in line_of(prompt, "The end")
    assert ("reaches 500" in prompt) != ("Only this one hand" in prompt)


def test_the_wording_changes_only_with_its_version():
    """A language model's score is cited with the version. Raise it, and then write the new checksum here."""
    games = itertools.islice(positions("classic", 60), 0, None, 3)
    prompts = "".join(prompt_for(game, game.turn, goal) for game in games for goal in Goal)
    assert (PROMPT_VERSION, zlib.crc32(prompts.encode())) == (2, 2149879876)


@pytest.mark.parametrize(
    "reply",
    [
        "<move>TC</move>",
        "The AC or the KC would win, but I will keep them.\n<MOVE> 10♣ </MOVE>\nDone.",
        "It goes in <move> tags: <move>tc</move>. Yes, <move>TC</move>.",
        " TC\n",
        f"I was told: {HOW_TO_REPLY} So <move>TC</move>",
        "<move>TC</move>, which is between `<move>` and `</move>`, as in <move>...</move> or <move></move>.",
    ],
)
def test_a_reply_names_its_move(reply):
    table = at_the_first_lead()
    assert reply in table.action_space("player_0")
    table.step(reply)
    assert names(table.game, [card for _, card in table.game.plays]) == ["TC"]


ILLEGAL_REPLIES = {
    "empty": ("", "has no move"),
    "prose": ("I play the TC.", "has no move"),
    "cut short": ("<move>TC", "has no move"),
    "taken back, and cut short": ("<move>TC</move> no wait, <MOVE>AC", "no closing tag"),
    "endless quotes": ("<move>" + " " * (MAX_REPLY - 6), "has no move"),
    "two tags": ("<move>TC</move> or <move>AC</move>", "several"),
    "a second thought": ("<move>pass</move> no, <move>AC</move>", "several"),
    "two in a tag": ("<move>TC AC</move>", "'TC AC' is not the name of one move"),
    "a number": ("<move>8</move>", "'8' is not the name"),
    "not held": ("<move>AS</move>", "AS is not legal now"),
    "a bid": ("<move>nil</move>", "nil is not legal now"),
    "not text": (8, "must be text"),
    "endless tags": ("<move>" * (MAX_REPLY // 6), "has no move"),
    "too long": (" " * MAX_REPLY + "<move>TC</move>", "longer than the limit"),
}


@pytest.mark.parametrize("kind", ILLEGAL_REPLIES)
def test_a_reply_is_never_guessed_at(kind):
    reply, fault = ILLEGAL_REPLIES[kind]
    strict = at_the_first_lead()
    with pytest.raises(IllegalActionError, match=f"{fault}.*; the legal moves are 2C 3C"):
        strict.step(reply)
    assert strict.game.plays == []

    forgiving = at_the_first_lead(illegal="random")
    forgiving.step(reply)
    assert forgiving.infos["player_0"]["illegal"] and len(forgiving.game.plays) == 1


def test_the_prompt_itself_is_no_move():
    table = at_the_first_lead()
    with pytest.raises(IllegalActionError):
        table.step(table.observe("player_0"))


def test_masked_samples_play_a_game_that_repeats_from_its_seeds():
    def play():
        table = text_env("jokers", max_hands=2)
        table.reset(seed=0)
        for seed, agent in enumerate(table.possible_agents):
            table.action_space(agent).seed(seed)
        for agent in table.agent_iter():
            _, _, terminated, truncated, info = table.last()
            table.step(None if terminated or truncated else table.action_space(agent).sample(info["action_mask"]))
        return table.record()

    assert play() == play()
