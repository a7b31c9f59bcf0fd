"""What a report reads from run folders."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from actors.scoreboard import return_name
from common.config import Config
from common.errors import InputError
from common.policy_files import Checkpoint, checkpoint_path, load_trained
from learner.run_folder import ANIMATION_FILE, current_summary, read_metrics
from pcrl.curves import Series

MAX_RUNS = 1000


class Summary(BaseModel):
    """By policy, the trained one first."""

    scores: dict[str, dict[str, float]]
    cells: dict[str, dict[str, str]]
    notes: list[str]

    @property
    def policy(self) -> str:
        return next(iter(self.scores))

    @property
    def trained(self) -> dict[str, float]:
        return self.scores[self.policy]

    @property
    def return_name(self) -> str:
        return return_name(next(iter(self.cells.values())))


@dataclass(eq=False)
class Run:
    path: Path
    config: Config
    counters: dict[str, float]
    lines: list[dict[str, float]]
    summary: Summary
    gif: bytes | None
    is_finished: bool

    def series(self, x: str, measure: str) -> Series | None:
        """A validation's measure against the steps or seconds at which its weights were taken."""
        lines = [line for line in self.lines if measure in line]
        if not lines:
            return None
        at = np.array([line["eval_env_steps"] for line in lines])
        if x == "seconds":
            clock = np.array(
                [(0, 0)] + [(line["env_steps"], line["seconds"]) for line in self.lines]
            )
            steps, earliest = np.unique(clock[:, 0], return_index=True)
            at = np.interp(at, steps, clock[earliest, 1])
        return Series(at, np.array([line[measure] for line in lines]))


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """Each is a run, or holds runs within two levels, as a comparison's folder does."""
    found: dict[Path, Path] = {}
    latest = checkpoint_path(Path(), "latest").name
    for path in paths:
        runs = [path] if (path / latest).exists() else []
        runs = runs or sorted(
            file.parent for at in ("*", "*/*") for file in path.glob(f"{at}/{latest}")
        )
        if not runs:
            raise InputError(f"{path}: no run folder, and none within")
        found |= {run.resolve(): run for run in runs}
    if len(found) > MAX_RUNS:
        raise InputError(f"a report takes up to {MAX_RUNS} runs")
    return list(found.values())


def _stored_summary(path: Path, updates: int) -> Summary | None:
    try:
        return Summary.model_validate(current_summary(path, updates))
    except ValidationError:  # as None is too
        return None


def _score_now(latest: Checkpoint, allow: Collection[str]) -> tuple[Summary, bytes | None]:
    import torch

    from actors.animation.gif import gif_of
    from actors.tasks import build_task
    from learner.summary import film_of, summarize

    torch.set_num_threads(1)
    run = latest.config, build_task(latest.config, allow), latest.parts["network"]
    film = film_of(*run)
    return Summary(**summarize(*run)), gif_of(film.frames()) if film else None


def read_run(path: Path, allow: Collection[str]) -> Run:
    """A finished run has its scores and animation stored. Any other is played now."""
    latest = load_trained(path)
    counters, gif = latest.state["counters"], None
    summary = _stored_summary(path, counters["updates"])
    if summary is None:
        summary, gif = _score_now(latest, allow)
    elif (path / ANIMATION_FILE).exists():
        gif = (path / ANIMATION_FILE).read_bytes()
    return Run(
        path,
        latest.config,
        counters,
        read_metrics(path),
        summary,
        gif,
        latest.state["concluded"],
    )
