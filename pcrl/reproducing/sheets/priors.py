"""The experiments of Walker et al. and of the report that repeated them, and its future work."""

import math
from itertools import product

import numpy as np

from pcrl.curves import Series
from pcrl.reproducing import cases
from pcrl.reproducing.cases import Case
from pcrl.reproducing.findings import Findings
from pcrl.reproducing.study import (
    PRESETS,
    Row,
    Sheet,
    Study,
    across,
    curve,
    final,
    panels,
    played,
    plot,
    without_learning,
)

_EPISODES = 1000
_SCORE = final("return_mean")
# By case: Walker et al., read from their figure; and the report's published weights, played again.
_PUBLISHED = {
    cases.spread(fov, convention).name: "; ".join(
        f"{source} {score}" for source, score in (("Walker", walker), ("report", report)) if score
    )
    for fov, convention, walker, report in (
        (0, "none", -153, -159.3),
        (0.3, "none", -131, -154.9),
        (0.5, "none", None, -125.7),
        (math.inf, "none", -116, -114.0),
        (0.3, "assignment", -113, -138.2),
        (0.5, "assignment", None, -128.3),
        (0, "assignment", -116, -143.9),
    )
}
_SCALE = (
    "Scores are on the report's dynamics and scale, over 1,000 episodes. Walker et al.'s are read "
    "from their figure, and the report's come from playing its published weights."
)
_PLANNERS = (
    "Our priors come from the `assignment` script. Walker et al. took theirs from CBS, and the "
    "report from a frozen QMIX; `conventions` compares the three."
)


def _alone(case: Case, baseline: str) -> float:
    return played(case, baseline, _EPISODES).finish()["return_mean"]


def _scores(run: Findings) -> Series:
    """Without the untrained network's, which would flatten all others."""
    return Series(*(axis[1:] for axis in curve("return_mean")(run)))


def _losses(run: Findings) -> Series:
    return Series(*np.array(run.losses).T)


def _last_loss(run: Findings) -> float:
    steps, losses = _losses(run)
    return losses[steps >= 0.9 * steps[-1]].mean()


def _followers(case: Case, where: str = "") -> list[Row]:
    names = {"replay": "the plan replayed blind", "steer": "steering to the planned goal"}
    return [without_learning(name + where, "", [_alone(case, key)]) for key, name in names.items()]


def five_cases(study: Study) -> Sheet:
    five, blind = cases.FIVE_CASES, cases.spread(0, "assignment")
    rows = [
        study.row(f"Score, case {name}", _PUBLISHED[case.name], case, _SCORE)
        for name, case in five.items()
    ]
    levels = {"the planner alone": _alone(blind, "assignment"), "random": _alone(blind, "random")}
    published = {"the planner alone": "report's QMIX planner about -115"}
    for name, level in levels.items():
        rows.append(without_learning(name, published.get(name, ""), [level]))
    rows += _followers(blind)
    for name, case in five.items():
        claim = "Walker: sooner with priors; report: no sooner" * (case == blind)
        label = f"Score after a tenth of the steps, case {name}"
        rows.append(study.row(label, claim, case, lambda run: run.curve[1]["return_mean"]))
    for name, case in five.items():
        claim = "report: the lowest" * (case == cases.spread(math.inf))
        rows.append(study.row(f"Loss in the last tenth, case {name}", claim, case, _last_loss))
    figure, axes = panels(2, 2)
    study.plot_both(axes[:2], "score", five, _scores, "score", levels)
    study.plot_both(axes[2:], "loss", five, _losses, "loss")
    for panel in axes[2:]:
        panel.set_yscale("log")
    notes = [
        _SCALE,
        _PLANNERS,
        "The presets train on different rewards, so their losses do not compare.",
    ]
    return Sheet(rows, figure, notes)


def conventions(study: Study) -> Sheet:
    published = {"cbs": ("Walker -116", ""), "frozen": ("report -143.9", "report -114.0")}
    rows = []
    for name, case in cases.CONVENTIONS.items():
        learned, alone = published.get(name, ("", ""))
        rows.append(study.row(f"No sensing, with priors from {name}", learned, case, _SCORE))
        if case.convention:
            rows.append(study.row(f"The {name} QMIX alone", alone, case.convention, _SCORE))
        else:
            rows.append(without_learning(f"{name} alone", alone, [_alone(case, name)]))
            rows += _followers(case, f", from {name}")
    figure, axes = panels(1, 2)
    study.plot_both(axes, "no sensing", cases.CONVENTIONS, _scores, "score")
    frozen = "`frozen` is the perfect-sensing run of the same preset and seed."
    return Sheet(rows, figure, [_SCALE, frozen])


def _gains(study: Study, fov: float, noise: float, is_paper: bool) -> list[float]:
    pairs = (study.runs(cases.spread(fov, one, noise), is_paper) for one in ("assignment", "none"))
    return [_SCORE(helped) - _SCORE(plain) for helped, plain in zip(*pairs, strict=True)]


def _sweep(study: Study, convention: str, noise: float, is_paper: bool) -> list[Series]:
    runs = {x: study.runs(cases.spread(x, convention, noise), is_paper) for x in study.options.fovs}
    return across({x: list(map(_SCORE, seeds)) for x, seeds in runs.items()})


def fov(study: Study) -> Sheet:
    noises, kinds = (0, cases.NOISE), {"none": "no priors", "assignment": "priors"}
    rows = []
    for noise in noises:
        for fov in study.options.fovs:
            where = f"Noise {noise:g}, fov {fov:g}"
            for convention, kind in kinds.items():
                case = cases.spread(fov, convention, noise)
                rows.append(
                    study.row(f"{where}: {kind}", _PUBLISHED.get(case.name, ""), case, _SCORE)
                )
            gains = (_gains(study, fov, noise, is_paper) for is_paper in PRESETS)
            rows.append(Row(f"{where}: the gain from priors", "", *gains))
        rows += _followers(cases.spread(0, "assignment", noise), f", noise {noise:g}")
    figure, axes = panels(1, 2)
    for panel, (is_paper, preset) in zip(axes, PRESETS.items(), strict=True):
        curves = {
            f"{kinds[convention]}, noise {noise:g}": _sweep(study, convention, noise, is_paper)
            for noise, convention in product(noises, kinds)
        }
        plot(panel, preset, curves, "score", x_name="fov")
    notes = [_SCALE, _PLANNERS, "--every-paper-run fills any empty cells."]
    return Sheet(rows, figure, notes)
