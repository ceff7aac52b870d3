"""What the runs of earlier releases meant by the keys that they did not store.

A run resumes with the defaults that it was started with, so no value here ever changes. A new key of the config gets
a line in `STORED_DEFAULTS`, with the value under which training is as it was before the key existed.
"""

from typing import Any

from spades_train.config import Config, with_a_budget, with_defaults
from spades_train.overlay import NestedSettings

STORED_DEFAULTS: NestedSettings = {
    "version": 1,
    "rules": "standard",
    "seed": 0,
    "minutes": None,
    "updates": None,
    "init": None,
    "init_sha256": None,
    "prune": False,
    "method": "ppo",
    "device": "cpu",
    "precision": "auto",
    "threads": None,
    "checkpoint_seconds": 45.0,
    "keep_checkpoints": 3,
    "evaluation_seconds": 60.0,
    "evaluation_updates": None,
    "evaluation_games": 100,
    "stages": [],
    "settings": {},
    "network": {
        "policy": "residual",
        "critic": "residual",
        "critic_sees_all": True,
        "view": "canonical",
        "view_options": [],
        "sound_bids": False,
        "card_conventions": False,
        "endgame": 0,
        "width": 192,
        "layers": 3,
        "critic_width": 160,
        "critic_layers": 2,
        "belief": "summary",
        "belief_width": 256,
        "belief_layers": 2,
    },
    "ppo": {
        "hands": 1024,
        "minibatches": 8,
        "epochs": 1,
        "keep_share": 0.25,
        "imitation_updates": 20,
        "teacher": "hard-scripted",
        "teacher_players": [],
        "optimizer": "muon",
        "learning_rate": 0.005,
        "critic_rate_factor": 1.0,
        "decay_share": 0.6,
        "weight_decay": 0.01,
        "clip": 0.2,
        "trace_decay": 0.7,
        "entropy": 0.15,
        "final_entropy": 0.03,
        "bid_entropy_factor": 1.5,
        "solved_tricks": 0,
        "solved_weight": 3.0,
        "belief_share": 0.4,
        "belief_stride": 5,
        "nil_practice": 0.005,
        "wild_bids": 0.0,
    },
    "playouts": {
        "cards": 0.4,
        "bids": 0.8,
        "reach": 4.0,
        "stray": 0.1,
        "horizon": 100,
        "last_tricks": 2,
        "keep_share": 0.5,
        "temperature": 6.0,
        "manners": 0.0,
    },
    "dmc": {"epsilon": 0.05, "scale": 10.0, "keep_share": 0.5},
    "variety": {
        "house_rules": 0.0,
        "favourites": [],
        "rule_rate_factor": 1.0,
        "odd_scores": 0.0,
        "endings": 0.0,
        "card_habits": False,
        "inherits": False,
        "claims": None,
    },
    "reward": {"function": None, "win_share": 0.7, "see_score": True},
    "league": {
        "scripted_opponents": 0.15,
        "scripted_partners": 0.06,
        "erratic_partners": 0.0,
        "past_opponents": 0.05,
        "past_partners": 0.02,
        "snapshot_updates": 100,
        "size": 8,
        "opponent": None,
        "partners": {},
        "opponents": {},
    },
}
"""The defaults of 0.2.0, and for each later key the value that turns it off."""

STORED_DEFAULTS_AFTER_INIT = {"ppo.learning_rate": 5e-4, "ppo.entropy": 0.02, "ppo.final_entropy": 0.01}
"""The defaults of 0.2.0 for a stage that starts from a trained policy."""

STORED_AUTOMATIC_DEFAULTS: dict[str, Any] = {
    "minutes": 5.0,
    "solved_tricks": 5,
    "with_solver": {
        "ppo.learning_rate": 0.006,
        "ppo.decay_share": 0.8,
        "ppo.trace_decay": 0.5,
        "ppo.entropy": 0.1,
        "ppo.final_entropy": 0.02,
    },
    "passes_over_records": 8,
    "with_records": {"ppo.entropy": 0.0, "ppo.final_entropy": 0.0},
    "with_new_critic": {"ppo.trace_decay": 1.0},
}
"""The first value that each of `AutomaticDefaults` had."""


def stored_config(settings: NestedSettings) -> Config:
    """The config that any release stored in a checkpoint, a plan or a recipe, with every key of today's."""
    config = with_defaults(settings, STORED_DEFAULTS)
    return with_a_budget(config, STORED_AUTOMATIC_DEFAULTS["minutes"])
