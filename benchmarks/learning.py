"""Trains each coverage task on three seeds, and scores the last checkpoint beside baselines."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from records import EVALUATION, RESULTS, SEEDS, Record, each, measured, pcrl, row, timed_training

BASELINES = ("greedy", "nearest")


def train(task: list[object], budget: list[object], seed: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder)
        record, lines = timed_training(run, *task, *budget, "--seed", seed)
        record["validations"] = [
            (round(line["seconds"]), round(line["eval_steps"], 2))
            for line in lines
            if "eval_steps" in line
        ]
        record |= json.loads(pcrl("eval", run, *EVALUATION))
        untrained = json.loads(pcrl("eval", run, "--baseline", "untrained", *EVALUATION))
    return record | {"untrained_steps_mean": untrained["steps_mean"]}


def baseline(task: list[object], name: str) -> Record:
    return json.loads(pcrl("eval", *task, "--baseline", name, *EVALUATION))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=Path, help="a folder with MovingAI's random-32-32-10.map")
    parser.add_argument("--results", type=Path, default=RESULTS / "learning.jsonl")
    options = parser.parse_args()
    cases: dict[str, tuple[list[object], list[object]]] = {
        "fleet-18": (["fleet-18"], []),
        "fleet-18, slip 0.3": (["fleet-18", "--env.slip", 0.3], ["--max-seconds", 170]),
        "open-10": (["open-10"], []),
    }
    if options.maps:
        floor = ["--env.map", next(options.maps.rglob("random-32-32-10.map")), "--env.robots", 8]
        cases["random-32-32-10, 8 robots"] = (["fleet-18", *floor], ["--max-seconds", 300])

    row("Task", "Seconds", "PCRL, each seed", "Completed", "Untrained", *BASELINES, "Bound")
    for case, (task, budget) in cases.items():
        runs = [
            measured(options.results, f"{case}: seed {seed}", partial(train, task, budget, seed))
            for seed in (range(5) if case == "fleet-18" else SEEDS)
        ]
        others = [
            measured(options.results, f"{case}: {name}", partial(baseline, task, name))
            for name in BASELINES
        ]
        row(
            case,
            f"{max(run['command_seconds'] for run in runs):.0f}",
            ", ".join(f"{run['steps_mean']:.2f} ± {run['steps_std']:.1f}" for run in runs),
            f"{min(run['completed'] for run in runs):.1%}",
            each(runs, "untrained_steps_mean", ".1f"),
            *(f"{other['steps_mean']:.2f} ± {other['steps_std']:.1f}" for other in others),
            f"{runs[0]['lower_bound']:.1f}",
        )


if __name__ == "__main__":
    main()
