"""The PCRL paper's appendix: a random walk's cover time, and Theorem 3."""

from itertools import product

import numpy as np

from actors.envs.coverage import STEP_COST
from actors.episodes import evaluation_seeds
from actors.evaluation import Evaluation
from actors.tasks import build_task
from common.config_files import overlay
from pcrl.curves import Series
from pcrl.reproducing import cases
from pcrl.reproducing.arms import EVALUATION_SEED
from pcrl.reproducing.study import Sheet, Study, curve, final, panels, plot, without_learning

_SIDES = np.array([*range(2, 11), 15, 20])
_PUBLISHED_SIDE, _WALKS = 10, 1000
_LONGEST_PATH = 6


def cover_time(side: int, seed: int) -> float:
    """One robot's mean steps over an empty square, from a corner."""
    floor = ("." * side + "\n") * (side - 1) + "." * (side - 1) + "R\n"
    changes = {"env.map": floor, "env.time_limit": 10**9}
    task = build_task(overlay(cases.OPEN_10.config(is_paper=False), changes))
    walks = evaluation_seeds(_WALKS, EVALUATION_SEED)
    return Evaluation(task, task.baseline("random", seed), walks).finish()["steps_mean"]


def random_walk(study: Study) -> Sheet:
    seeds = range(study.options.seeds or 3)
    steps = np.array([[cover_time(side, seed) for side in _SIDES] for seed in seeds])
    fitted = _SIDES <= _PUBLISHED_SIDE
    laws = {"exponential": _SIDES, "power law": np.log(_SIDES)}
    fits = {
        name: np.exp([np.polyval(np.polyfit(x[fitted], np.log(y[fitted]), 1), x) for y in steps])
        for name, x in laws.items()
    }
    published = {_PUBLISHED_SIDE: "over 1,000"}
    rows = [
        without_learning(f"steps, side {side}", published.get(side, ""), steps[:, column].tolist())
        for column, side in enumerate(_SIDES)
        if side % 5 == 0
    ]
    rows += [
        without_learning(
            f"the {name} through sides 2 to 10, at side {_SIDES[-1]}",
            "growth is almost exponential" * (name == "exponential"),
            fit[:, -1].tolist(),
        )
        for name, fit in fits.items()
    ]
    figure, (axes,) = panels(1, 1)
    lines = {"measured": steps} | fits
    curves = {name: [Series(_SIDES, seed) for seed in values] for name, values in lines.items()}
    plot(axes, "a random walk", curves, "steps to cover", x_name="side of the square")
    axes.set_yscale("log")
    return Sheet(
        rows, figure, [f"{len(seeds)} seeds of {_WALKS:,} walks each. Nothing is trained."]
    )


def every_path() -> tuple[np.ndarray, np.ndarray]:
    """The cells covered [path, step] by each sequence of moves, and its steps if it covers all."""
    task = build_task(cases.THEOREM_3["penalized"].config(is_paper=False))
    paths = np.array(list(product(range(len(task.moves)), repeat=_LONGEST_PATH)))
    env, active = task.environment(len(paths)), np.ones(len(paths), bool)
    env.reset(np.arange(len(paths)), np.zeros(len(paths), np.uint64))
    covered, steps = np.zeros(paths.shape), np.zeros(len(paths), int)
    for time, moves in enumerate(paths.T):
        outcome = env.step(moves[:, None], active)
        covered[:, time] = active * (outcome.reward + STEP_COST)
        steps += active
        active = active & ~outcome.terminated
    return covered[~active], steps[~active]


def theorem_3(study: Study) -> Sheet:
    covered, steps = every_path()

    def discounted(gamma: float) -> np.ndarray:
        return covered @ gamma ** np.arange(_LONGEST_PATH)

    penalized, rows = discounted(1) - 0.2 * steps, []
    objectives = {
        "gamma 0.9": discounted(0.9),
        f"gamma {cases.DISCOUNT}": discounted(cases.DISCOUNT),
    }
    for name, returns in (objectives | {"gamma 1, penalty 0.2": penalized}).items():
        published = "4" if returns is penalized else "5"
        best = [steps[returns.argmax()]]
        rows.append(without_learning(f"steps of the best path, {name}", published, best))
    for length, published in ((4, "2.2"), (5, "2.0")):
        best = [penalized[steps == length].max()]
        rows.append(without_learning(f"its return in {length} steps, penalty 0.2", published, best))
    names = (f"gamma {cases.DISCOUNT}", f"gamma 1, penalty {STEP_COST}")
    learned = dict(zip(names, cases.THEOREM_3.values(), strict=True))
    rows += [
        study.row(f"Learned: steps, {name}", published, case, final("steps_mean"))
        for (name, case), published in zip(learned.items(), ("5", "4"), strict=True)
    ]
    figure, (searched, trained) = panels(1, 2)
    gammas = np.linspace(0, 1, 51)
    lead = [discounted(g)[steps == 5].max() - discounted(g)[steps == 4].max() for g in gammas]
    curves = {"no penalty": [Series(gammas, np.array(lead))]}
    plot(searched, "all paths", curves, "the best 5 steps' lead over the best 4", x_name="gamma")
    curves = {
        name: [curve("steps_mean")(run) for run in study.runs(case, is_paper=False)]
        for name, case in learned.items()
    }
    plot(trained, "learned: default", curves, "steps to cover")
    trained.set_yscale("log")
    notes = [
        "The floor is the row `.R..`, whose two paths have the rewards of the paper's figure. "
        f"Every sequence of {_LONGEST_PATH} moves is played. The paper trains nothing here."
    ]
    return Sheet(rows, figure, notes)
