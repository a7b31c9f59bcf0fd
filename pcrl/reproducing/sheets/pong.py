"""The PCRL paper's experiments on cooperative pong."""

import numpy as np

from actors.envs.pong import STARTS
from pcrl.curves import Series
from pcrl.reproducing import cases
from pcrl.reproducing.study import (
    PRESETS,
    Row,
    Sheet,
    Study,
    curve,
    final,
    over_training,
    panels,
    parameters,
    played,
    plot,
    without_learning,
)


def frames(study: Study) -> Sheet:
    trained = {
        "PCRL, state": (cases.PONG, "above DQN's"),
        "DQN, state": (cases.PONG_DQN, "below PCRL's"),
        "PCRL, pixels": (cases.PIXELS, "near the state's"),
    }
    rows = [
        study.row(f"{name}: frames at the end", published, case, final("steps_mean"))
        for name, (case, published) in trained.items()
    ]
    rows += [
        study.row(f"{name}: frames over training", "", case, over_training("steps_mean"))
        for name, (case, _) in trained.items()
    ]
    for name, (case, _) in trained.items():
        counts = (f"{parameters(case.config(is_paper)):,}" for is_paper in PRESETS)
        rows.append(Row(f"{name}: parameters", "alike" * (case != cases.PIXELS), *counts))
    levels = {
        name: played(cases.PONG, name, STARTS).finish()["steps_mean"]
        for name in ("tracker", "random")
    }
    rows += [without_learning(f"{name}, frames", "", [level]) for name, level in levels.items()]
    figure, axes = panels(1, 2)
    shown = {name: case for name, (case, _) in trained.items()}
    study.plot_both(axes, "pong", shown, curve("steps_mean"), "frames", levels)
    notes = [
        "Frames are means over the game's 52 starts, of a possible 900. The paper prints curves "
        "and no number, and calls 400 rare. Over training is the mean of the 10 checkpoints."
    ]
    return Sheet(rows, figure, notes)


def gap(study: Study) -> Sheet:
    case = cases.PONG
    rows = [
        study.row("Gap, untrained (%)", "large", case, lambda run: 100 * run.curve[0]["gap"]),
        study.row("Gap, halfway (%)", "narrowing", case, lambda run: 100 * run.halfway["gap"]),
        study.row("Gap, at the end (%)", "5", case, lambda run: 100 * run.last["gap"]),
        study.row(
            "Its largest in that episode (%)", "", case, lambda run: 100 * max(map(abs, run.gaps))
        ),
    ]
    figure, axes = panels(2, 2)
    for panel, (is_paper, preset) in zip(axes, PRESETS.items(), strict=False):
        runs = study.runs(case, is_paper)[:1]
        along = [Series(np.arange(len(run.gaps)), np.array(run.gaps)) for run in runs]
        plot(panel, f"one episode: {preset}", {"seed 0": along}, "gap", x_name="frame")
    study.plot_both(axes[2:], "training", {"pcrl": case}, curve("gap"), "median size of the gap")
    notes = [
        "The gap is (max Q2 - max Q1) / max Q1. Rows have the median of its size along one greedy "
        "episode. In the default network it is zero by construction, to within the tie tolerance, "
        "which shows only where max Q1 is itself near zero."
    ]
    return Sheet(rows, figure, notes)
