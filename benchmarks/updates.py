"""Updates a second for every preset, eager in float32 beside tuned as it ships, on one device.

On a GPU it also trains each default preset briefly, for the share of time that it waits.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import torch
from rates import per_second
from records import RESULTS, Record, measured, row, timed_training

from actors.actor import Actor
from actors.tasks import build_task
from common.config_files import PRESETS, load_config, overlay
from learner.crew import SerialCrew
from learner.devices import choose_device, device_name
from learner.progress import Counters
from learner.replay_plan import checked_plan
from learner.trainer import Trainer
from replay.plan import PROBABILITIES


def updates_per_second(preset: str, device: torch.device, eager: bool) -> float:
    """As in the loop: upload a request, update on each of its batches, and read the errors."""
    config = overlay(load_config(preset), {"learning.precision": "float32"} if eager else {})
    task = build_task(config)
    spec, size = task.observer(1).spec, config.learning.batch_size
    plan = checked_plan(config, task, Counters(), has_own_table=True)
    crew = SerialCrew(Actor(config, task, key=0), plan, config.replay.memory)
    while (samples := crew.take_samples()) is None:
        pass
    trainer = Trainer(config, spec, device, eager)
    columns = trainer.upload(samples.columns)

    def request() -> int:
        nonlocal columns
        errors = [
            trainer.update({name: rows[at : at + size] for name, rows in columns.items()}, 1e-5)[1]
            for at in range(0, len(columns[PROBABILITIES]), size)
        ]
        columns = trainer.upload(samples.columns)
        torch.cat(errors).cpu()
        return len(errors)

    return per_second(request, warm_up=4 + 4 * trainer.runs_ahead)


def side_by_side(preset: str, device: torch.device) -> Record:
    record: Record = {
        "eager": updates_per_second(preset, device, eager=True),
        "tuned": updates_per_second(preset, device, eager=False),
    }
    if device.type == "cuda" and not preset.endswith("-paper"):
        with tempfile.TemporaryDirectory() as run:
            flags = ("--device", device, "--max-seconds", 20)
            record["wait_share"] = timed_training(Path(run), preset, *flags)[0]["wait_share"]
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--results", type=Path, default=RESULTS / "updates.jsonl")
    options = parser.parse_args()
    torch.set_num_threads(1)
    device = choose_device(options.device)
    name = device_name(device)
    row(name, "Eager", "Tuned", "Ratio", "Waiting")
    for preset in [name for name in PRESETS if name != "pettingzoo"]:  # which needs a factory
        run = measured(options.results, f"{name}: {preset}", partial(side_by_side, preset, device))
        rates = run["eager"], run["tuned"], run["tuned"] / run["eager"]
        waiting = f"{run['wait_share']:.1%}" if "wait_share" in run else ""
        row(preset, *(f"{rate:,.1f}" for rate in rates), waiting)


if __name__ == "__main__":
    main()
