"""`nash_conv` against brute force and OpenSpiel, and for every kind of bot."""

import itertools
import json
import sys
from collections import defaultdict

import numpy as np
import pytest
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

from helpers import positions
from spades_agents import Bot, BotError, load, nash_conv, policy_bot
from spades_agents.equilibrium.best_response import best_response_gains
from spades_agents.equilibrium.chances import chances_of
from spades_agents.equilibrium.distance import strategy_of
from spades_agents.equilibrium.tree import game_tree
from spades_env import Game, Rules, SpadesError, get_view
from spades_env.core.cards import CARD_NAMES
from spades_env.core.state import take_games
from spades_env.open_spiel import load_game
from spades_train.rollout.variety import random_rules


def with_deck(cards, **options):
    return Rules.preset("tiny", removed=[card for card in CARD_NAMES if card not in cards.split()], **options)


ONE_TRICK = with_deck("KH AH KS AS")
BLIND = with_deck("KH AH KS AS", blind="always", blind_nil_bonus=15, opener="right")
THREE_SEATS = with_deck("QH KH AH QS KS AS", players=3, teams=3)
TWO_DECKS = with_deck("AH KS AS", players=3, teams=3, decks=2, nil=False)
ONLY_CARDS = Rules.preset("tiny", bidding="mirror")


def arbitrary_bot(rules, view="raw", **settings):
    """A policy whose odds depend on all that it sees."""
    shown = get_view(view, rules)
    weights = np.random.default_rng(0).normal(0, 0.4, (shown.size, shown.actions))
    return policy_bot(lambda observation, _mask: observation @ weights, rules, view, **settings)


def every_hand(rules):
    """Each way in which a hand can go: every choice as (seat, what it knew, action), and the points.

    It also returns an observation for each thing that a seat may know.
    """
    hands, observations = [], {}

    def play_on(game, moves, choices):
        seat = game.turn
        if seat is None:
            hands.append((choices, game.scores))
            return
        legal = game.legal_actions()
        if len(legal) == 1:
            game.step(legal[0])
            play_on(game, (*moves, legal[0]), choices)
            return
        known = (moves, tuple(game.hand(seat)) if game.seen[seat] else None)
        if known not in observations:
            observations[known] = game.observe(seat)
        for action in legal:
            following = game.copy()
            following.step(action)
            play_on(following, (*moves, action), [*choices, (seat, known, action)])

    pack = rules.deck * rules.decks
    dealer = rules.players - 1 if rules.opener == "left" else 1
    for holders in sorted(set(itertools.permutations(list(range(rules.players)) * rules.tricks))):
        dealt = [
            [card for card, holder in zip(pack, holders, strict=True) if holder == seat]
            for seat in range(rules.players)
        ]
        play_on(Game(rules, 0, hands=dealt, dealer=dealer), (), [])
    return hands, observations


def best_of_all_plans(outcomes):
    """The most that any plan wins. A plan has an action for each thing known, and an outcome is (choices, margin)."""
    options = defaultdict(set)
    for choices, _ in outcomes:
        for known, action in choices:
            options[known].add(action)
    plans = dict(zip(options, np.array(list(itertools.product(*options.values()))).T, strict=True))
    won = sum(
        margin * np.prod([plans[known] == action for known, action in choices], axis=0) for choices, margin in outcomes
    )
    return np.max(won)


def brute_force_gains(bot, rules):
    hands, observations = every_hand(rules)
    batch = {key: np.stack([seen[key] for seen in observations.values()]) for key in ("observation", "action_mask")}
    chances = dict(zip(observations, bot.probabilities(batch).tolist(), strict=True))
    gains = []
    for seat in range(rules.players):
        deals = played = 0.0
        by_first_choice = defaultdict(list)  # Plans that start from different knowledge never meet again.
        for choices, points in hands:
            ours = points[seat % rules.teams]
            margin = ours - (sum(points) - ours) / (rules.teams - 1)
            seats_chance = others_chance = 1.0
            for mover, known, action in choices:
                if mover == seat:
                    seats_chance *= chances[known][action]
                else:
                    others_chance *= chances[known][action]
            deals += seats_chance * others_chance
            played += seats_chance * others_chance * margin
            seats_choices = [(known, action) for mover, known, action in choices if mover == seat]
            first_known = seats_choices[0][0] if seats_choices else None
            by_first_choice[first_known].append((seats_choices, others_chance * margin))
        gains.append((sum(map(best_of_all_plans, by_first_choice.values())) - played) / deals)
    return gains


@pytest.mark.parametrize("rules", [BLIND, TWO_DECKS, ONLY_CARDS], ids=["blind", "two decks", "only cards"])
def test_the_gains_are_those_of_trying_every_plan(rules):
    bot = arbitrary_bot(rules, temperature=1)
    result = nash_conv(bot, rules)
    assert result.gains == pytest.approx(brute_force_gains(bot, rules), abs=1e-6)
    assert min(result.gains) > 0


class AsOpenSpielPolicy(spiel_policy.Policy):
    def __init__(self, game, bot):
        super().__init__(game, list(range(game.num_players())))
        self.bot = bot
        self.known = {}

    def action_probabilities(self, state, player_id=None):
        key = state.information_state_string()
        if key not in self.known:
            chances = self.bot.probabilities(state.hand.observe(state.current_player()))
            self.known[key] = {action: chances[action] for action in state.legal_actions()}
        return self.known[key]


def test_open_spiel_finds_the_same_gains():
    game, bot = load_game(ONE_TRICK), arbitrary_bot(ONE_TRICK, temperature=1)
    theirs = exploitability.nash_conv(game, AsOpenSpielPolicy(game, bot), return_only_nash_conv=False)
    ours = nash_conv(bot, ONE_TRICK)
    assert ours.gains == pytest.approx(100 * theirs.player_improvements, abs=1e-5)
    assert ours.value == pytest.approx(100 * theirs.nash_conv, abs=1e-5)


@pytest.mark.parametrize("name", ["easy", "hard-scripted"])
def test_asking_only_where_it_matters_changes_no_gain(name):
    tree, bot = game_tree(THREE_SEATS), load(name, THREE_SEATS)
    whole, partial = strategy_of(bot, tree, everywhere=True), strategy_of(bot, tree)
    assert np.count_nonzero(partial) < np.count_nonzero(whole)
    assert best_response_gains(tree, partial) == pytest.approx(best_response_gains(tree, whole))


def skilled(rules, skill, **settings):
    bot = arbitrary_bot(rules, "canonical", seed=0, **settings)
    bot.skill = skill
    return bot


SAMPLED_BOTS = {
    "random": lambda: load("random", "tiny", 0),
    "easy": lambda: load("easy", "tiny", 0),
    "easy at whiz": lambda: load("easy", "whiz", 0),
    "easy at suicide": lambda: load("easy", Rules.preset("suicide", nil_pass=1), 0),
    "weak moves": lambda: skilled("tiny", 0.5, sound_bids=True, card_conventions=True),
    "a temperature": lambda: skilled("tiny", 0.8, temperature=0.7, card_conventions=True),
}


@pytest.mark.parametrize("make_bot", SAMPLED_BOTS.values(), ids=SAMPLED_BOTS)
def test_the_chances_are_those_with_which_the_bot_plays(make_bot):
    bot, draws = make_bot(), 1000
    games = np.concatenate([game.packed for game in positions(bot.rules, 24)])
    chances = chances_of(bot, games)(games)
    actions = bot.choose(take_games(games, np.arange(len(games)).repeat(draws))).reshape(-1, draws)
    shares = np.array([np.bincount(row, minlength=chances.shape[1]) for row in actions]) / draws
    assert (abs(shares - chances) <= 4.5 * np.sqrt(chances * abs(1 - chances) / draws) + 1e-3).all()
    assert chances.sum(axis=1) == pytest.approx(1) and chances.max(axis=1).min() < 0.9


class Player:
    """A user's object that plays as a bot does."""

    batched = True

    def __init__(self, acts_as, states_as=None):
        self.act = acts_as.act
        if states_as:
            self.probabilities = states_as.probabilities


@pytest.mark.parametrize("settings", [{}, {"sound_bids": True, "card_conventions": True}])
def test_a_policy_at_temperature_0_is_judged_on_its_one_move(settings):
    bot = arbitrary_bot(THREE_SEATS, **settings)
    by_its_moves = nash_conv(Player(bot), THREE_SEATS).gains
    assert nash_conv(bot, THREE_SEATS).gains == pytest.approx(by_its_moves)
    assert nash_conv(Player(bot, states_as=bot), THREE_SEATS).gains == pytest.approx(by_its_moves)
    bot.temperature = 1
    assert nash_conv(bot, THREE_SEATS).gains != pytest.approx(by_its_moves, abs=0.1)


def test_a_users_probabilities_stand_only_if_it_plays_by_them():
    mixed, colder = (arbitrary_bot(THREE_SEATS, temperature=temperature, seed=0) for temperature in (1, 0.2))
    assert nash_conv(Player(mixed, mixed), THREE_SEATS).gains == pytest.approx(nash_conv(mixed, THREE_SEATS).gains)
    with pytest.raises(SpadesError, match="as often as its probabilities"):
        nash_conv(Player(colder, states_as=mixed), THREE_SEATS)
    with pytest.raises(SpadesError, match="different moves in the same position"):
        nash_conv(Player(mixed), THREE_SEATS)


class FirstLegal(Bot):
    def act(self, observation):
        return observation["action_mask"].argmax()


@pytest.mark.parametrize(
    ("probabilities", "cause"),
    [
        (lambda seen: [1.0], "for each of the 56 actions"),
        (lambda seen: "all", "for each of the 56 actions"),
        (lambda seen: seen["action_mask"], "add up to 1"),
        (lambda seen: np.full(56, 1 / 56), "add up to 1"),
        (lambda seen: np.full(56, np.nan), "add up to 1"),
        (lambda seen: 1 / 0, "crashed"),
    ],
)
def test_unsound_probabilities_are_refused(probabilities, cause):
    player = FirstLegal("mine", ONE_TRICK)
    player.probabilities = probabilities
    with pytest.raises(BotError, match=cause):
        nash_conv(player, ONE_TRICK)


def make_easy(rules, seed):
    return load("easy", rules, seed)


def test_factories_and_programs_are_measured(tmp_path):
    assert nash_conv(f"{__name__}:make_easy", THREE_SEATS).gains == nash_conv("easy", THREE_SEATS).gains
    (program := tmp_path / "first_legal.py").write_text(
        "import json, sys\nfor line in sys.stdin:\n"
        "    print(json.dumps({'action': json.loads(line)['legal'][0]}), flush=True)"
    )
    result = nash_conv(f'cmd:"{sys.executable}" "{program}"', THREE_SEATS)
    assert result.gains == nash_conv(FirstLegal("mine", THREE_SEATS), THREE_SEATS).gains


class Remembers:
    stateful = True

    def act(self, observation):
        return observation["action_mask"].argmax()


def make_stateful(rules, seed):
    return Remembers()


def noisy_scores(_observation, mask):
    return np.random.default_rng().normal(size=mask.shape)


@pytest.mark.parametrize(
    ("bot", "rules", "cause"),
    [
        ("normal", "standard", "too large.*limit is 12,000,000"),
        ("normal", "six", "too large"),
        ("normal", Rules.preset("tiny", blind="always", blind_numbers=True), "too large"),
        ("normal", with_deck("KH AH KS AS", nil_pass=1), "passing"),
        ("rollout", ONE_TRICK, "samples deals"),
        (Remembers(), ONE_TRICK, "stateful"),
        (f"{__name__}:make_stateful", ONE_TRICK, "stateful"),
        (policy_bot(noisy_scores, ONE_TRICK), ONE_TRICK, "different scores"),
    ],
)
def test_what_cannot_be_solved_exactly_is_refused(bot, rules, cause):
    with pytest.raises(SpadesError, match=cause):
        nash_conv(bot, rules)


def test_a_game_with_no_choices_is_at_equilibrium():
    assert nash_conv("random", with_deck("KH AH KS AS", nil=False)).gains == (0, 0, 0, 0)


def test_bids_and_cards_both_matter_in_tiny():
    tree = game_tree(Rules.preset("tiny"))
    strategy = strategy_of(load("random", "tiny"), tree, everywhere=True)
    is_bid = tree.states["is_bid"]
    assert min(best_response_gains(tree, strategy, is_bid)) > 1
    assert min(best_response_gains(tree, strategy, ~is_bid)) > 0.25


def test_the_result_reads_as_text_and_as_json():
    result = nash_conv("hard-scripted")
    assert 0 < result.value == sum(result.gains) < nash_conv("easy").value
    assert f"hard-scripted under the tiny rules: {result.value:.3f}" in str(result)
    stored = json.loads(json.dumps(result.to_dict()))
    assert (stored["bot"], stored["value"], stored["gains"]) == ("hard-scripted", result.value, list(result.gains))


def test_training_never_draws_tiny_as_a_house_rule():
    rules, random = Rules.preset("tiny", nil_bonus=50), np.random.default_rng(0)
    assert {random_rules(rules, random, as_preset=1) for _ in range(20)} == {rules}
