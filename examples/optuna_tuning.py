"""Optuna tunes the trainer, and stops a trial through the callback when it falls behind the others."""

import argparse
import tempfile

import optuna

import spades_train
from spades_agents import play_match

parser = argparse.ArgumentParser()
parser.add_argument("--trials", type=int, default=12)
parser.add_argument("--updates", type=int, default=100)
parser.add_argument("--hands", type=int, default=512, help="in each update")
args = parser.parse_args()


def margin(bot):
    return play_match(bot, "hard-scripted", hands=4 * args.hands).margin_per_hand


def objective(trial):
    ppo = {
        "learning_rate": trial.suggest_float("learning_rate", 5e-4, 5e-2, log=True),
        "entropy": trial.suggest_float("entropy", 0.01, 0.5, log=True),
        "hands": args.hands,
    }

    def prune(progress):
        """Reports to Optuna five times in a run. Returning False stops the run."""
        if progress.updates % max(args.updates // 5, 1) == 0:
            trial.report(margin(progress.bot()), progress.updates)
            return not trial.should_prune()

    with tempfile.TemporaryDirectory() as folder:
        config = spades_train.Config(updates=args.updates, ppo=ppo, evaluation_games=0)
        run = spades_train.train(config, folder, callback=prune, progress=False)
        if run.stopped and not trial.should_prune():
            trial.study.stop()  # Optuna did not stop this run, so Ctrl-C did.
        if run.stopped:
            raise optuna.TrialPruned
        return margin(run.bot())


pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
study.optimize(objective, args.trials)
pruned = len(study.get_trials(states=[optuna.trial.TrialState.PRUNED]))
print(f"{pruned} of {args.trials} trials were pruned. The best flatters itself, so measure it on another seed:")
print("spades train", *(f"--set ppo.{name}={value:.3g}" for name, value in study.best_params.items()))
