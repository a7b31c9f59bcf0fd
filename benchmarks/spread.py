"""Trains on spread, and scores each last checkpoint beside the baselines without learning."""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

from rates import one_core, yardstick
from records import EVALUATION, RESULTS, SEEDS, Record, each, measured, pcrl, row, timed_training

# The fastest peer, JaxMARL's PQN-VDN, reaches a return of -10 in 168 s where the yardstick
# is 5,200 steps a second.
PEER_YARDSTICK_STEPS = 168 * 5200

# Flags, and whether Numba's cache is empty. Training seed 100 passes -10 within these budgets.
SPRINTS = {
    "warm": ("spread --max-steps 1000000", False),
    "short, warm": ("spread --max-steps 250000", False),
    "short, cold": ("spread --max-steps 250000", True),
    "raw observation": (
        "spread --env.layout raw --replay.samples-per-insert 2 --max-steps 1100000",
        False,
    ),
}

# Per world: its flags, and what is trained in it on how many seeds.
WORLDS = {
    "": {
        "spread": 3,
        "spread-ep": 3,
        "spread --env.fov 0": 1,
        "spread --algo vdn": 1,
        "spread --algo iql": 1,
        "spread --algo pcrl": 1,
    },
    "--env.agents 6": {"spread-ep": 1, "spread --env.fov 0": 1},
}
BASELINES = ("assignment", "cbs", "replay", "steer", "random")


def score(source: object, *flags: str) -> Record:
    return json.loads(pcrl("eval", source, *flags, "--reference", *EVALUATION))


def train(flags: str, seed: int, cold: bool = False) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        run, before = Path(folder, "run"), yardstick()["steps"]
        with mock.patch.dict(os.environ, {"NUMBA_CACHE_DIR": folder} if cold else {}):
            record, lines = timed_training(run, *flags.split(), "--seed", seed)
        record["yardstick"] = (before + yardstick()["steps"]) / 2
        record["validations"] = [
            (round(line["seconds"], 1), round(line["eval_return"], 2))
            for line in lines
            if "eval_return" in line
        ]
        return record | score(run)


def sprints(results: Path) -> None:
    row("One core", "Return", "Seconds", "Steps/s", "Yardstick", "Times sooner than the peer")
    for name, (flags, cold) in SPRINTS.items():
        runs = [
            measured(results, f"one core, {name}: seed {seed}", partial(train, flags, seed, cold))
            for seed in SEEDS
        ]
        for run in runs:
            run["sooner"] = PEER_YARDSTICK_STEPS / run["yardstick"] / run["command_seconds"]
            run["rate"] = run["env_steps"] / run["command_seconds"]
        forms = {
            "return_mean": ".2f",
            "command_seconds": ".1f",
            "rate": ",.0f",
            "yardstick": ",.0f",
        }
        row(name, *(each(runs, *form) for form in forms.items()), each(runs, "sooner", ".1f"))


def cases(results: Path) -> None:
    row("Case", "Return", "Deviation over episodes", "Collisions", "Steps")
    for world, trainings in WORLDS.items():
        for preset, seeds in trainings.items():
            flags = f"{preset} {world}".strip()
            runs = [
                measured(results, f"{flags}: seed {seed}", partial(train, flags, seed))
                for seed in SEEDS[:seeds]
            ]
            show(flags, runs, each(runs, "env_steps", ","))
        for name in BASELINES:
            play = partial(score, "spread", "--baseline", name, *world.split())
            label = f"{name} {world}".strip()
            show(label, [measured(results, label, play)])


def show(label: str, runs: list[Record], *more: str) -> None:
    keys = ("return_mean", "return_std", "collisions")
    row(label, *(each(runs, key, ".2f") for key in keys), *more)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "spread.jsonl")
    results = parser.parse_args().results
    with tempfile.TemporaryDirectory() as run:  # fills Numba's cache
        pcrl("train", "spread", "--serial", "--max-steps", 1, "--out", run)
    with one_core():
        sprints(results)
    cases(results)


if __name__ == "__main__":
    main()
