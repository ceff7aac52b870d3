"""The arena's own CPU time for each request to a `cmd:` bot: python benchmarks/arena_requests.py

The program is `examples/command_bot.py`. It runs in another process, so its time is not counted.
"""

import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

from spades_agents import load, play_match

PROGRAM = shlex.join([sys.executable, str(Path(__file__).parent.parent / "examples" / "command_bot.py")])
MATCHES = ({"games": 20}, {"hands": 400})
ROUNDS = 3


def count_requests(length: dict[str, int]) -> int:
    """How many requests a match of this length sends."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "requests")
        play_match("cmd:" + shlex.join(["sh", "-c", f"tee {shlex.quote(str(log))} | {PROGRAM}"]), "easy", **length)
        return len(log.read_bytes().splitlines())


def measure() -> None:
    bot = load(f"cmd:{PROGRAM}")
    for length in MATCHES:
        requests = count_requests(length)
        seconds = []
        for _ in range(ROUNDS):
            start = time.process_time()
            play_match(bot, "easy", **length)
            seconds.append(time.process_time() - start)
        print(f"{length}: {requests:,} requests, {1e6 * statistics.median(seconds) / requests:.0f} us each")
    bot.close()


if __name__ == "__main__":
    measure()
