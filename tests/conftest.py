import os
import signal

import pytest
from hypothesis import settings

# Every compiled index is checked, so a gap in a face's checks fails a test and does not corrupt memory.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Torch's threads would spin while they wait, which makes a test on two threads crawl beside the other tests.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["SDL_VIDEODRIVER"] = "dummy"

# A shell that runs the tests in the background has them ignore Ctrl-C, which some of them press.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["browsing"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    """No test sees or touches the `hard` that the user has installed."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))


@pytest.fixture
def small_budgets(monkeypatch):
    """For code that is run as a user wrote it: its updates have few hands, and its evaluations few games."""
    from spades_train import Config
    from spades_train.overlay import laid_over

    small = {"threads": 1, "evaluation_games": 2, "ppo": {"hands": 16, "minibatches": 2}}
    monkeypatch.setattr("spades_train.Config", lambda **settings: Config(**laid_over(small, settings)))
    monkeypatch.setattr("spades_agents.evaluation.suite.QUICK_SHARE", 250)


@pytest.fixture
def spades(capsys):
    """Runs the command line in this process. Returns standard output, or the one line of a refusal.

    `warned` is part of the one line that must be on standard error, or False if there must be none.
    """
    from spades_app.cli import main
    from spades_env.errors import log

    def run(*arguments, refused=False, warned=None):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        log.handlers = []
        out, err = capsys.readouterr()
        assert ended.value.code == (2 if refused else 0), err
        lines = [line for line in err.splitlines() if "compiling" not in line]
        if warned is not None:
            assert [warned in line for line in lines] == [True] if warned else lines == []
        if refused:
            (line,) = (line for line in lines if "warning:" not in line)
            return line
        return out

    return run
