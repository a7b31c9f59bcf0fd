"""Finished runs as an experiment reads them, and the table and figure that it makes of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task
from common.config import Config
from common.networks import build_network, count_parameters
from pcrl.curves import Series, draw
from pcrl.reproducing.arms import EVALUATION_SEED, ReproduceOptions, arm_of
from pcrl.reproducing.cases import Case
from pcrl.reproducing.findings import Findings, read_findings

# One number for each seed, or text.
Cell = Sequence[float] | str
Measure = Callable[[Findings], float]
PRESETS = {True: "-paper preset", False: "default"}


class Row(NamedTuple):
    measure: str
    published: str
    paper: Cell
    default: Cell


class Sheet(NamedTuple):
    rows: list[Row]
    figure: Figure
    notes: Sequence[str] = ()


def final(key: str) -> Measure:
    return lambda run: run.last[key]


def untrained(key: str) -> Measure:
    return lambda run: run.curve[0][key]


def curve(key: str) -> Callable[[Findings], Series]:
    return lambda run: Series(*np.array([(one["env_steps"], one[key]) for one in run.curve]).T)


def over_training(key: str) -> Measure:
    """The mean of the checkpoints after the untrained one."""
    return lambda run: float(np.mean([point[key] for point in run.curve[1:]]))


def across(values: Mapping[float, Sequence[float]]) -> list[Series]:
    """From each x's value by seed, a line for each seed. An x with fewer seeds repeats them."""
    known = {x: seeds for x, seeds in values.items() if seeds}
    count = max(map(len, known.values()), default=0)
    lines = np.array([np.resize(seeds, count) for seeds in known.values()]).T
    return [Series(np.array(list(known)), line) for line in lines]


def without_learning(measure: str, published: str, value: Cell) -> Row:
    return Row(f"No learning: {measure}", published, value, value)


def played(case: Case, baseline: str, episodes: int) -> Evaluation:
    """On the episodes that score the case's runs."""
    task = build_task(case.config(is_paper=False))
    player = task.baseline(baseline, EVALUATION_SEED)
    return Evaluation(task, player, evaluation_seeds(episodes, EVALUATION_SEED))


def parameters(config: Config) -> int:
    spec, outputs_left_out = build_task(config).observer(1).spec, 0
    if config.algo == "dqn":  # it may be too large to build, so count one with a single output
        spec, outputs_left_out = replace(spec, actions=1), spec.actions**spec.agents - 1
    built = count_parameters(build_network(config, spec))
    return built + (config.network.width + 1) * outputs_left_out


def panels(rows: int, columns: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(4.2 * columns, 3.4 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def plot(
    axes: Axes,
    title: str,
    curves: Mapping[str, Sequence[Series]],
    y_name: str,
    levels: Mapping[str, float] | None = None,
    x_name: str = "environment steps",
) -> None:
    if lines := draw(axes, curves, levels or {}, x_name, y_name):
        below = {"bbox_to_anchor": (0.5, -0.2), "ncols": 2, "frameon": False}
        axes.legend(lines.values(), lines, loc="upper center", fontsize="x-small", **below)
    axes.set_title(title, fontsize="medium")


class Study:
    def __init__(self, options: ReproduceOptions) -> None:
        self.options = options
        self._runs: dict[str, list[Findings]] = {}

    def runs(self, case: Case | None, is_paper: bool) -> list[Findings]:
        """One for each seed; none for a case that is not trained on this preset."""
        if not (arm := arm_of(case, is_paper, self.options)):
            return []
        if arm.name not in self._runs:
            seeds = range(arm.budget.seeds)
            found = (read_findings(arm.run(seed), arm.config(seed)) for seed in seeds)
            self._runs[arm.name] = [run for run in found if run]
        return self._runs[arm.name]

    def row(self, name: str, published: str, case: Case | None, measure: Measure) -> Row:
        paper, default = ([measure(run) for run in self.runs(case, one)] for one in PRESETS)
        return Row(name, published, paper, default)

    def plot_both(
        self,
        axes: Sequence[Axes],
        title: str,
        cases: Mapping[str, Case],
        series: Callable[[Findings], Series],
        y_name: str,
        levels: Mapping[str, float] | None = None,
    ) -> None:
        """A panel for each preset, since their budgets differ."""
        for panel, (is_paper, preset) in zip(axes, PRESETS.items(), strict=True):
            curves = {
                name: [series(run) for run in self.runs(case, is_paper)]
                for name, case in cases.items()
            }
            plot(panel, f"{title}: {preset}", curves, y_name, levels)
