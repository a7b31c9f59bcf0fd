"""Times the same step budget as three processes and with --serial."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from records import RESULTS, SEEDS, Record, each, measured, row, timed_training

STEPS = {"fleet-18": 100_000, "open-10": 200_000}
MODES = {"three processes": "--actors=1", "serial": "--serial"}


def train(preset: str, mode: str, seed: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        flags = (preset, MODES[mode], "--max-steps", STEPS[preset], "--seed", seed)
        return timed_training(Path(folder), *flags)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "pipeline.jsonl")
    results = parser.parse_args().results
    row("Task", "Mode", "Seconds, each seed", "Updates", "Waiting for batches")
    for preset in STEPS:
        for mode in MODES:
            runs = [
                measured(
                    results, f"{preset}, {mode}: seed {seed}", partial(train, preset, mode, seed)
                )
                for seed in SEEDS
            ]
            seconds, waits = each(runs, "command_seconds", ".1f"), each(runs, "wait_share", ".1%")
            row(preset, mode, seconds, runs[0]["updates"], waits)


if __name__ == "__main__":
    main()
