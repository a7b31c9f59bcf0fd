"""pcrl beside its peers in one table, timed by turns on one core in one run."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pong_kernel
import replay_speed
import spread_kernel
from peer_scripts import run_peer
from rates import SECONDS, one_core, yardstick
from records import RESULTS, Record, measured, median_and_range, pcrl, row, timed_training
from replay_speed import BATCH, CAPACITY, ITEM_BYTES

from common.config_files import load_config

ROUNDS = 3
AGENTS, WORLDS = 3, 1024
# BenchMARL stops only between iterations, of 6,000 steps each. Four take about as long as ours.
TRAINING_SECONDS, BENCHMARL_ITERATIONS = 30, 4

NOTES = f"""
Figures are the median (range) of {ROUNDS} rounds of {SECONDS:.0f} s, but training runs once.
A ratio is ours over the peer's in the same round. A step is one step of the whole team.

- Environments take random actions, observations and resets included. VMAS has physics and
  observations of its own; ours follows mpe2's. PettingZoo draws the whole screen, which is then
  resized; ours draws only the small frame.
- Replay is in process, with {CAPACITY:,} items and batches of {BATCH}. Each sample has its priority
  updated. cpprb also works out importance weights, where ours returns probabilities.
- Training is not on equal terms, and its rate does not say what is learned. Each side keeps its own
  default network and settings, and BenchMARL plays VMAS's simple_spread. BenchMARL's time is its
  training loop alone, without evaluation or logging. Ours has start-up and validation in it, on a
  warm Numba cache: the whole of `pcrl train spread --max-seconds {TRAINING_SECONDS}`."""


def with_version(python: str, package: str) -> str:
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return f"{package} {subprocess.check_output([python, '-c', code], text=True).strip()}"


def by_turns(peer: Callable[[], object], ours: Callable[[], object]) -> Record:
    """Alternating, so that a change in the host's load falls on both sides."""
    theirs, own = zip(*((peer(), ours()) for _ in range(ROUNDS)), strict=True)
    return {"theirs": list(theirs), "ours": list(own)}


def environment_rows(python: str) -> list[Record]:
    jobs = {
        "simple_spread, one world (the yardstick), steps/s": (
            with_version(sys.executable, "mpe2"),
            lambda: yardstick()["steps"],
            partial(spread_kernel.ours, AGENTS, 1),
        ),
        f"simple_spread, {WORLDS:,} worlds, steps/s": (
            with_version(python, "VMAS"),
            partial(spread_kernel.vmas, python, AGENTS, WORLDS),
            partial(spread_kernel.ours, AGENTS, WORLDS),
        ),
        "pong, one world, 84x84 frames, steps/s": (
            with_version(sys.executable, "PettingZoo"),
            pong_kernel.pettingzoo,
            partial(pong_kernel.ours, 1, pixels=True),
        ),
    }
    return [{"job": job, "peer": peer, **by_turns(*sides)} for job, (peer, *sides) in jobs.items()]


def replay_rows(python: str) -> list[Record]:
    peer, rows = with_version(python, "cpprb"), []
    for size in ITEM_BYTES:
        turns = by_turns(
            partial(replay_speed.cpprb, python, size), partial(replay_speed.in_process, size)
        )
        for kind in ("insert", "sample"):
            rates = {side: [run[kind] for run in runs] for side, runs in turns.items()}
            rows.append({"job": f"replay, {size:,} B items, {kind}s/s", "peer": peer, **rates})
    return rows


def our_training() -> Record:
    with tempfile.TemporaryDirectory() as folder:
        pcrl("train", "spread", "--max-steps", 1, "--out", Path(folder, "warm"))  # Numba compiles
        run, _ = timed_training(Path(folder, "run"), "spread", "--max-seconds", TRAINING_SECONDS)
    samples = run["updates"] * load_config("spread").learning.batch_size
    return {"seconds": run["command_seconds"], "env_steps": run["env_steps"], "samples": samples}


def measure(python: str, cpprb_python: str | None) -> Record:
    rows = environment_rows(python) + (replay_rows(cpprb_python) if cpprb_python else [])
    training = {
        "theirs": run_peer(python, "benchmarl_peer.py", BENCHMARL_ITERATIONS),
        "ours": our_training(),
    }
    rates = {side: [run["env_steps"] / run["seconds"]] for side, run in training.items()}
    job, peer = "QMIX on simple_spread, steps/s in training", with_version(python, "BenchMARL")
    return {"rows": [*rows, {"job": job, "peer": peer, **rates}], "training": training}


def figure(values: list[float], form: str) -> str:
    return median_and_range(values, form) if len(values) > 1 else format(values[0], form)


def show(record: Record) -> None:
    print(f"{record['name']}, on one core of: {record['hardware']['cpu']}\n")
    row("Job", "Peer", "Peer's rate", "Ours", "Ratio")
    row(*["---"] * 5)
    for line in record["rows"]:
        ratios = [ours / theirs for ours, theirs in zip(line["ours"], line["theirs"], strict=True)]
        rates = (figure(line[side], ",.0f") for side in ("theirs", "ours"))
        row(line["job"], line["peer"], *rates, figure(ratios, ",.2f"))
    print(NOTES)
    for side, name in (("theirs", "BenchMARL"), ("ours", "pcrl")):
        run = record["training"][side]
        print(
            f"  {name} learned from {run['samples'] / run['env_steps']:.1f} samples a step, or"
            f" {run['samples'] / run['seconds']:,.0f} a second, for {run['seconds']:.0f} s."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has torch and peer-requirements.txt")
    parser.add_argument(
        "--cpprb-python", help="a Python that has cpprb 11, which needs 3.12 or older"
    )
    parser.add_argument("--results", type=Path, default=RESULTS / "peers.jsonl")
    # A fixed name would show a new user the saved figures of another machine.
    parser.add_argument(
        "--name",
        default=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        help="of the record; a saved one is printed without timing (default: the time now)",
    )
    options = parser.parse_args()
    pythons = options.python, options.cpprb_python
    show(measured(options.results, options.name, partial(measure, *pythons)))


if __name__ == "__main__":
    with one_core():
        main()
