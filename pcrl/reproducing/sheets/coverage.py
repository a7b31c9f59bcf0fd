"""PCRL against the joint-action DQN and the heuristics, on coverage."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from actors.tasks.base import with_spread
from common.config_files import overlay
from pcrl.curves import Series
from pcrl.reproducing import cases
from pcrl.reproducing.study import (
    PRESETS,
    Measure,
    Row,
    Sheet,
    Study,
    across,
    curve,
    final,
    panels,
    parameters,
    played,
    plot,
    untrained,
    without_learning,
)

_HEURISTICS = ("nearest", "greedy")
_GUIDED = (
    "The default has a search-based mask, the guide, which its untrained row shows alone. "
    "The -paper preset has none."
)


def open_10(study: Study) -> Sheet:
    algorithms = {"PCRL": cases.OPEN_10, "DQN": cases.OPEN_10_DQN}
    published = {"PCRL": "close to DQN's", "DQN": "slightly better"}
    rows = [
        study.row(f"{name}, {what}", published[name] * (key == "return_mean"), case, final(key))
        for what, key in (("return", "return_mean"), ("steps", "steps_mean"))
        for name, case in algorithms.items()
    ]
    rows.append(study.row("PCRL untrained, steps", "", cases.OPEN_10, untrained("steps_mean")))
    scores = {name: played(cases.OPEN_10, name, 1).finish() for name in _HEURISTICS}
    rows += [
        without_learning(f"{name}, steps", "", [one["steps_mean"]]) for name, one in scores.items()
    ]
    figure, axes = panels(1, 2)
    levels = {name: one["return_mean"] for name, one in scores.items()}
    study.plot_both(axes, "open-10", algorithms, curve("return_mean"), "return", levels)
    return Sheet(rows, figure, ["The optimum is 50 steps, for a return of 74.", _GUIDED])


def _team_parameters(robots: int, algo: str, is_paper: bool) -> int:
    changes = {"algo": algo, "env.robots": robots}
    return parameters(overlay(cases.OPEN_10.config(is_paper), changes))


def _returns_by_team(study: Study, algo: str, is_paper: bool) -> list[Series]:
    runs = {robots: study.runs(cases.team(robots, algo), is_paper) for robots in cases.TEAMS}
    return across({size: [run.last["return_mean"] for run in one] for size, one in runs.items()})


def teams(study: Study) -> Sheet:
    algorithms = ("pcrl", "dqn")
    counts = {
        (algo, robots): [_team_parameters(robots, algo, is_paper) for is_paper in PRESETS]
        for algo in algorithms
        for robots in cases.TEAMS
    }
    rows = []
    for (algo, robots), both in counts.items():
        published = "562,176" * ((algo, robots) == ("pcrl", 12))
        texts = (f"{count:,}" if count < 10**9 else f"{count:.2e}" for count in both)
        rows.append(Row(f"Parameters: {algo.upper()}, {robots} robots", published, *texts))
    for robots, algo in product(cases.TEAMS, algorithms):
        name = f"Return: {algo.upper()}, {robots} robots"
        published = "fails" * (algo == "dqn" and robots >= 12)
        case = cases.team(robots, algo)
        too_large = Row(name, published, "too large", "too large")
        rows.append(study.row(name, published, case, final("return_mean")) if case else too_large)
        if algo == "pcrl":
            rows.append(study.row(f"{name}, untrained", "", case, untrained("return_mean")))
    figure, (sizes, *returns) = panels(1, 3)
    lines = {
        f"{algo}, {preset}": [
            Series(np.array(cases.TEAMS), np.array([counts[algo, n][column] for n in cases.TEAMS]))
        ]
        for algo in algorithms
        for column, preset in enumerate(PRESETS.values())
    }
    plot(sizes, "size", lines, "parameters", x_name="robots")
    sizes.set_yscale("log")
    for panel, (is_paper, preset) in zip(returns, PRESETS.items(), strict=True):
        lines = {algo: _returns_by_team(study, algo, is_paper) for algo in algorithms}
        plot(panel, f"return: {preset}", lines, "return", x_name="robots")
    for panel in (sizes, *returns):
        panel.set_xticks(cases.TEAMS)
    notes = ["All robots start in one corner of open-10. --every-paper-run fills any empty cells."]
    return Sheet(rows, figure, [*notes, _GUIDED])


def _violins(axes: Axes, lengths: Mapping[str, Sequence[int] | np.ndarray]) -> None:
    shown = {name: steps for name, steps in lengths.items() if len(steps)}
    axes.violinplot(list(shown.values()), showmeans=True)
    axes.set_xticks(range(1, len(shown) + 1), shown, fontsize="small")
    axes.set(ylabel="steps to cover", ylim=(0, None))


def _at(checkpoint: int, statistic: Callable[[Sequence[int]], np.floating]) -> Measure:
    return lambda run: float(statistic(run.lengths[checkpoint]))


def fleet(study: Study) -> Sheet:
    still, slipping = cases.FLEET, cases.SLIPPING
    rows = [
        study.row("No slip: return (optimum 52.5)", "about 50", still, final("return_mean")),
        study.row("No slip: steps (optimum 3)", "8, by its return", still, final("steps_mean")),
        study.row("No slip: steps, untrained", "", still, untrained("steps_mean")),
    ]
    for name in _HEURISTICS:
        steps = played(still, name, 1).finish()["steps_mean"]
        rows.append(without_learning(f"{name}, no slip, steps", "", [steps]))
    rows += [
        study.row("Slip: return", "about 44", slipping, final("return_mean")),
        study.row("Slip: steps, untrained", "", slipping, untrained("steps_mean")),
        study.row("Slip: steps, mid-course", "28.9", slipping, _at(0, np.mean)),
        study.row("Slip: their deviation, mid-course", "16", slipping, _at(0, np.std)),
        study.row("Slip: steps, final", "19.7", slipping, _at(1, np.mean)),
        study.row("Slip: their deviation, final", "5.6", slipping, _at(1, np.std)),
    ]
    heuristics = {name: played(slipping, name, 1000) for name in _HEURISTICS}
    for (name, evaluation), published in zip(heuristics.items(), ("24.5 ± 13.3", ""), strict=True):
        text = with_spread(evaluation.finish(), "steps", 1)
        rows.append(without_learning(f"{name}, slip, steps", published, text))
    figure, axes = panels(2, 2)
    curves = {"no slip": still, f"slip {cases.SLIP}": slipping}
    study.plot_both(axes[:2], "fleet-18", curves, curve("steps_mean"), "steps to cover")
    for panel, (is_paper, preset) in zip(axes[2:], PRESETS.items(), strict=True):
        runs = study.runs(slipping, is_paper)
        pooled = {
            name: [steps for run in runs for steps in run.lengths[checkpoint]]
            for checkpoint, name in enumerate(("mid-course", "final"))
        }
        _violins(panel, pooled | {name: one.lengths() for name, one in heuristics.items()})
        panel.set_title(f"slip {cases.SLIP}: {preset}", fontsize="medium")
    notes = [
        "The paper gives neither its map nor its slip. fleet-18 has the same size, cells and "
        f"optimum, and at a slip of {cases.SLIP} `nearest` averages its heuristic's 24.5 steps.",
        "The paper's returns are those of its training episodes, and ours are greedy. With slip, "
        "ours are over 1,000 episodes, or 30 for the -paper preset.",
        "Mid-course is half of the steps. An episode ends after 200 steps, covered or not.",
        _GUIDED,
    ]
    return Sheet(rows, figure, notes)
