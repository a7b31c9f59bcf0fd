"""The experiments, by name."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from pcrl.reproducing import cases
from pcrl.reproducing.cases import Case


class Experiment(NamedTuple):
    name: str
    source: str  # the paper; it also names all of that paper's experiments at once
    title: str
    sheet: str  # the module and function that make its table and figure
    cases: Sequence[Case | None]


_Listed = dict[str, tuple[str, str, Sequence[Case | None]]]


def experiments(fovs: Sequence[float]) -> list[Experiment]:
    teams = [cases.team(robots, algo) for robots in cases.TEAMS for algo in ("pcrl", "dqn")]
    ablated = [case for varied in cases.ABLATIONS.values() for case in varied.values()]
    losses = [cases.TABLE_1, cases.PONG, *cases.OTHER_LOSSES.values()]
    pong = [cases.PONG, cases.PONG_DQN, cases.PIXELS]
    sweep = product(fovs, ("none", "assignment"), (0, cases.NOISE))
    of_pcrl: _Listed = {
        "table-1": ("Table 1: Q values at each micro-step", "values.table_1", [cases.TABLE_1]),
        "open-10": ("PCRL against DQN", "coverage.open_10", [cases.OPEN_10, cases.OPEN_10_DQN]),
        "teams": ("Parameters and return, from 2 robots to 18", "coverage.teams", teams),
        "fleet-18": (
            "18 robots, with and without slip",
            "coverage.fleet",
            [cases.FLEET, cases.SLIPPING],
        ),
        "pong": ("Pong from the state and from pixels", "pong.frames", pong),
        "gap": ("The gap between micro-step maxima", "pong.gap", [cases.PONG]),
        "aux-losses": ("The two auxiliary losses", "values.auxiliary_losses", losses),
        "ablation": ("Priority order and the consistent argmax", "values.ablation", ablated),
        "random-walk": ("A random walk's cover time", "theory.random_walk", []),
        "theorem-3": (
            "Theorem 3's counter-example",
            "theory.theorem_3",
            [*cases.THEOREM_3.values()],
        ),
    }
    of_priors: _Listed = {
        "five-cases": ("Sensing and priors", "priors.five_cases", [*cases.FIVE_CASES.values()]),
        "conventions": (
            "Three conventions of operation",
            "priors.conventions",
            [cases.spread(math.inf), *cases.CONVENTIONS.values()],
        ),
        "fov": ("Priors as the view widens", "priors.fov", [cases.spread(*one) for one in sweep]),
    }
    return [
        Experiment(name, source, *rest)
        for source, listed in (("pcrl", of_pcrl), ("priors", of_priors))
        for name, rest in listed.items()
    ]
