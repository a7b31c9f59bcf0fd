"""One algorithm and seed of a comparison. As a process, it trains it and scores its snapshots."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from common.config import Config
from common.config_files import with_findings_of
from common.errors import InputError
from common.process import run_command
from learner.options import TrainOptions

CURVE_FILE = "curve.json"

Point = dict[str, Any]


class Terms(BaseModel):
    """What is equal for every trial."""

    points: int
    episodes: int
    eval_seed: int


class StoredCurve(BaseModel):
    format: Literal[1] = 1
    terms: Terms
    curve: list[Point]


def read_curve(run: Path) -> StoredCurve | None:
    try:
        return StoredCurve.model_validate_json((run / CURVE_FILE).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise InputError(
            f"{run / CURVE_FILE} is damaged; delete it to score the run again"
        ) from None


def stored_curve(run: Path, terms: Terms) -> list[Point] | None:
    """A finished trial's scores, if they were taken on these terms."""
    stored = read_curve(run)
    return stored.curve if stored and stored.terms == terms else None


def check_can_continue(run: Path, config: Config, terms: Terms) -> None:
    from common.policy_files import checkpoint_path, load_checkpoint
    from learner.snapshots import snapshot_path, snapshot_steps

    if not checkpoint_path(run, "latest").exists():
        return
    latest = load_checkpoint(checkpoint_path(run, "latest"))
    if changed := list(with_findings_of(latest.config, config).changes_from(latest.config)):
        raise InputError(f"{run} was trained with another {changed[0]}; choose a new --out")
    reached = latest.state["counters"]["env_steps"]
    for steps in snapshot_steps(config, terms.points):
        if steps < reached and not snapshot_path(run, steps).exists():
            raise InputError(f"{run} kept no network at step {steps}: it had other --points")


def _train_and_score(arguments: list[str]) -> int:
    from actors.episodes import evaluation_seeds
    from actors.evaluation import Evaluation, trained_player
    from actors.tasks import build_task
    from common.policy_files import load_checkpoint, load_trained, write_atomically
    from learner.snapshots import snapshot_path, snapshot_steps
    from learner.start import start_run

    config_file, options, terms = (
        arguments[0],
        arguments[1],
        Terms.model_validate_json(arguments[2]),
    )
    status, run, allow = start_run(config_file, TrainOptions.model_validate_json(options), {})
    if status or not run:
        return status
    config = load_trained(run).config
    task, seeds = build_task(config, allow), evaluation_seeds(terms.episodes, terms.eval_seed)
    curve = []
    for steps in snapshot_steps(config, terms.points):
        snapshot = load_checkpoint(snapshot_path(run, steps))
        player = trained_player(config, task, snapshot.parts["network"])
        curve.append(snapshot.state | Evaluation(task, player, seeds).finish())
    write_atomically(
        run / CURVE_FILE, json.dumps(StoredCurve(terms=terms, curve=curve).model_dump()).encode()
    )
    return 0


if __name__ == "__main__":
    run_command("trial", _train_and_score)
