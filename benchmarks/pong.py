"""Trains on pong, and scores each last checkpoint in the real game, on each of its starts once."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from rates import yardstick
from records import RESULTS, SEEDS, Record, each, measured, pcrl, row, timed_training

from actors.envs.pong import STARTS
from actors.envs.pong_reference import real_pong, serve
from common.env_config import EnvConfig
from pcrl import load

# Flags, and on how many seeds.
TRAININGS = {"pong": 3, "pong-pixels": 3, "pong --algo dqn": 3}
BASELINES = ("tracker", "idle", "random", "untrained")


def score(source: object, *more: str) -> Record:
    return json.loads(pcrl("eval", source, *more, "--reference", "--json"))


def frames_through_the_api(run: Path) -> float:
    """A loaded policy is given nothing but the game's screens."""
    policy, env, frames = load(run), real_pong(EnvConfig(name="pong", pixels=True)), 0
    for start in range(STARTS):
        screens, _ = env.reset()
        serve(env, start)
        while env.agents:
            screens, *_ = env.step(policy.act(screens))
            frames += 1
    return frames / STARTS


def train(flags: str, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        run, before = Path(folder, "run"), yardstick()["steps"]
        record, lines = timed_training(run, *flags.split(), "--seed", seed)
        record["yardstick"] = (before + yardstick()["steps"]) / 2
        record["validations"] = [
            (round(line["seconds"], 1), round(line["eval_steps"], 1))
            for line in lines
            if "eval_steps" in line
        ]
        if seed == SEEDS[0] and "--algo" not in flags:
            record["api_frames"] = frames_through_the_api(run)
        return record | score(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "pong.jsonl")
    results = parser.parse_args().results
    with tempfile.TemporaryDirectory() as run:  # fills Numba's cache
        pcrl("train", "pong-pixels", "--serial", "--max-steps", 1, "--out", run)
    row("Case", "Frames", "No miss", "Seconds", "Seconds to 850", "Steps", "Through pcrl.load")
    for flags, seeds in TRAININGS.items():
        runs = [
            measured(results, f"{flags}: seed {seed}", partial(train, flags, seed))
            for seed in SEEDS[:seeds]
        ]
        for run in runs:
            run["passed"] = next((at for at, frames in run["validations"] if frames >= 850), np.nan)
        forms = {"steps_mean": ".1f", "completed": ".0%", "command_seconds": ".0f"}
        forms |= {"passed": ".0f", "env_steps": ","}
        row(flags, *(each(runs, *form) for form in forms.items()), runs[0].get("api_frames", ""))
    for name in BASELINES:
        runs = [measured(results, name, partial(score, "pong", "--baseline", name))]
        row(name, each(runs, "steps_mean", ".1f"), each(runs, "completed", ".0%"))


if __name__ == "__main__":
    main()
