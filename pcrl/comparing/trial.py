"""One algorithm and seed of a comparison. As a process, it trains it and scores its snapshots."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import BaseModel

from common.config import Config
from common.config_files import with_findings_of
from common.errors import InputError
from common.process import run_command
from learner.options import TrainOptions

if TYPE_CHECKING:
    import numpy as np

    from actors.policy import Policy
    from actors.tasks.base import PresentedTask

CURVE_FILE = "curve.json"

Point = dict[str, Any]


class Terms(BaseModel):
    """What is equal for every trial."""

    points: int
    episodes: int
    eval_seed: int


class Trial(NamedTuple):
    config: Config
    terms: Terms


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
            raise InputError(
                f"{run} has no network at step {steps}: it lost its snapshots, or had other "
                "--points; delete it to train it again"
            )


class Snapshot(NamedTuple):
    point: Point  # its counters and scores
    lengths: np.ndarray  # of the evaluation's episodes
    player: Callable[[int], Policy]


class Trained(NamedTuple):
    run: Path
    config: Config
    task: PresentedTask
    terms: Terms
    device: str

    def snapshots(self) -> Iterator[Snapshot]:
        """Scores each one as it is asked for."""
        from actors.episodes import evaluation_seeds
        from actors.evaluation import Evaluation, trained_player
        from common.policy_files import load_checkpoint
        from learner.snapshots import snapshot_path, snapshot_steps

        seeds = evaluation_seeds(self.terms.episodes, self.terms.eval_seed)
        for steps in snapshot_steps(self.config, self.terms.points):
            snapshot = load_checkpoint(snapshot_path(self.run, steps))
            player = trained_player(self.config, self.task, snapshot.parts["network"])
            evaluation = Evaluation(self.task, player, seeds)
            yield Snapshot(snapshot.state | evaluation.finish(), evaluation.lengths(), player)


def train_then(record: Callable[[Trained], None], arguments: list[str]) -> int:
    """A trial's process, on the arguments that the pool gives it."""
    from actors.tasks import build_task
    from common.policy_files import load_trained
    from learner.start import start_run

    config_file, options_json, terms_json = arguments
    options = TrainOptions.model_validate_json(options_json)
    status, run, allow = start_run(config_file, options, {})
    if run and not status:
        config, terms = load_trained(run).config, Terms.model_validate_json(terms_json)
        record(Trained(run, config, build_task(config, allow), terms, options.device))
    return status


def _store_curve(trained: Trained) -> None:
    from common.files import write_atomically

    stored = StoredCurve(terms=trained.terms, curve=[one.point for one in trained.snapshots()])
    write_atomically(trained.run / CURVE_FILE, json.dumps(stored.model_dump()).encode())


if __name__ == "__main__":
    run_command("trial", partial(train_then, _store_curve))
