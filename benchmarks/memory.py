"""Each process's memory while 20 times the table's capacity passes through, with the learner
paused for part of it."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from functools import partial
from pathlib import Path

from records import RESULTS, Record, measured, replay_reading, resident_bytes, row

CAPACITIES = {"fleet-18": 20_000, "spread": 200_000, "pong-pixels": 20_000}
ROLES = ("learner", "replay", "actor")
PAUSE_SECONDS, PORT = 45, 19_400


def replay_metric(name: str) -> float:
    try:
        lines = urllib.request.urlopen(f"http://127.0.0.1:{PORT + 1}/metrics").read().decode()
    except OSError:  # not yet started
        return 0
    return replay_reading(lines, name)


def watch(learner: subprocess.Popen, capacity: int) -> Record:
    while replay_metric("inserted_steps_total") < capacity and learner.poll() is None:
        time.sleep(0.1)
    children = Path(f"/proc/{learner.pid}/task/{learner.pid}/children").read_text().split()
    pids = dict(zip(ROLES, (learner.pid, *map(int, children)), strict=True))
    when_full = {role: resident_bytes(pid) for role, pid in pids.items()}
    for turnovers in (10, 20):
        while replay_metric("inserted_steps_total") < turnovers * capacity:
            time.sleep(0.1)
        if turnovers == 10:
            learner.send_signal(signal.SIGSTOP)
            time.sleep(PAUSE_SECONDS)
            learner.send_signal(signal.SIGCONT)
    peak = {role: resident_bytes(pid, peak=True) for role, pid in pids.items()}
    return {"when_full": when_full, "peak": peak}


def measure(preset: str) -> Record:
    capacity = CAPACITIES[preset]
    with tempfile.TemporaryDirectory() as folder:
        flags = (preset, "--actors", 1, "--replay.capacity", capacity, "--max-steps", 25 * capacity)
        flags += ("--replay.samples-per-insert", 2, "--actor.worlds", 256) * (preset == "spread")
        flags += ("--out", folder, "--metrics-port", PORT)
        with subprocess.Popen([sys.executable, "-m", "learner", *map(str, flags)]) as learner:
            try:
                return watch(learner, capacity)
            finally:
                learner.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "memory.jsonl")
    results = parser.parse_args().results
    row("MiB when the table first filled, and the peak's rise", *ROLES)
    for preset in CAPACITIES:
        run = measured(results, preset, partial(measure, preset))
        full, peak = run["when_full"], run["peak"]
        row(preset, *(f"{full[r] >> 20}, {peak[r] / full[r] - 1:+.1%}" for r in ROLES))


if __name__ == "__main__":
    main()
