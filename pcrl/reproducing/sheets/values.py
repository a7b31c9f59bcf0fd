"""Experiments on the values that PCRL learns, and on the conventions by which it picks."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product

import numpy as np

from actors.envs.coverage import STEP_COST
from actors.envs.floor import MOVES, Floor, build_floor
from pcrl.reproducing import cases
from pcrl.reproducing.findings import TABLE_1_MOVES, Findings
from pcrl.reproducing.study import (
    PRESETS,
    Row,
    Sheet,
    Study,
    curve,
    final,
    over_training,
    panels,
    plot,
)

# Q [state, micro-step, move].
_PUBLISHED = np.array(
    [
        [[5.7079, 5.5537, 4.9969, 5.1314], [4.9332, 5.7386, 5.1010, 5.0878]],
        [[4.2621, 3.5443, 3.3271, 3.6442], [4.2466, 3.9317, 4.1653, 3.4481]],
        [[2.1108, 2.7424, 1.9205, 2.1509], [2.0065, 2.7412, 2.4293, 2.0047]],
        [[0.6524, 1.5007, 0.3517, 0.4291], [0.5143, 0.9889, 1.5010, 0.4947]],
    ]
)

# The robots' cells in priority order, and the uncovered cells.
_State = tuple[tuple[int, ...], frozenset[int]]


def _after(floor: Floor, state: _State, moves: tuple[int, ...]) -> _State:
    targets = [cell + int(floor.offsets[move]) for cell, move in zip(state[0], moves, strict=True)]
    cells = [old if floor.walls[new] else new for old, new in zip(state[0], targets, strict=True)]
    return tuple(sorted(cells)), state[1].difference(cells)


@cache
def exact_table() -> np.ndarray:
    """Table 1 by search: a move's value is the cells left, less the cost of the fewest steps."""
    floor = build_floor(cases.TABLE_1.config(is_paper=False).env)
    joint_moves = list(product(range(len(MOVES)), repeat=2))

    @cache
    def finishes(state: _State, steps: int) -> bool:
        if not 0 < len(state[1]) <= floor.robots * steps:
            return not state[1]
        return any(finishes(_after(floor, state, moves), steps - 1) for moves in joint_moves)

    def value(state: _State, moves: tuple[int, ...]) -> float:
        later = _after(floor, state, moves)
        fewest = next(steps for steps in range(floor.time_limit) if finishes(later, steps))
        return len(state[1]) - STEP_COST * (1 + fewest)

    starts = floor.starts.tolist()
    state, table = (tuple(starts), frozenset(np.flatnonzero(floor.to_cover).tolist())), []
    for names in TABLE_1_MOVES:
        taken = tuple(map(MOVES.index, names))
        q = np.reshape([value(state, moves) for moves in joint_moves], (len(MOVES), -1))
        table.append([q.max(1), q[taken[0]]])
        state = _after(floor, state, taken)
    return np.array(table)


def _worst_error(run: Findings) -> float:
    return np.abs(run.table - exact_table()).max()


def _state_value(state: int, run: Findings) -> float:
    return max(run.table[state][0])


def _takes_the_papers_moves(run: Findings) -> float:
    return float(run.moves == TABLE_1_MOVES)


def _listed(values: np.ndarray, form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def table_1(study: Study) -> Sheet:
    case, exact, rows = cases.TABLE_1, exact_table(), []
    learned = {one: np.array([run.table for run in study.runs(case, one)]) for one in PRESETS}
    for state, turn in np.ndindex(exact.shape[:2]):
        name = f"State {state + 1}, Q{turn + 1} (exact: {_listed(exact[state, turn], 'g')})"
        means = (
            _listed(q[:, state, turn].mean(0), ".2f") if len(q) else "" for q in learned.values()
        )
        rows.append(Row(name, _listed(_PUBLISHED[state, turn], ".2f"), *means))
    for state, best in enumerate(exact[:, 0].max(-1)):
        name = f"State {state + 1}, max Q1 (exact: {best:g})"
        published = f"{_PUBLISHED[state, 0].max():.2f}"
        rows.append(study.row(name, published, case, partial(_state_value, state)))
    rows += [
        study.row("Worst error", f"{np.abs(_PUBLISHED - exact).max():.2f}", case, _worst_error),
        study.row("Takes the table's actions (1: yes)", "1", case, _takes_the_papers_moves),
        study.row("Steps", "4", case, final("steps_mean")),
    ]
    figure, (values, *curves) = panels(1, 3)
    shown = {"published": _PUBLISHED[None]} | {PRESETS[one]: q for one, q in learned.items()}
    for (name, q), marker in zip(shown.items(), "x+.", strict=True):
        if len(q):
            values.plot(exact.ravel(), q.mean(0).ravel(), marker, label=name)
    values.axline((0, 0), slope=1, color="0.4", lw=0.7)
    values.set(xlabel="exact Q", ylabel="learned Q")
    values.legend(fontsize="x-small")
    study.plot_both(curves, "table-1", {"pcrl": case}, curve("return_mean"), "return")
    notes = [
        "Q values are for up, left, down and right, as means over seeds. They are read along the "
        "table's own actions, whichever the network prefers."
    ]
    return Sheet(rows, figure, notes)


def auxiliary_losses(study: Study) -> Sheet:
    table = {"type 1": cases.TABLE_1, "type 2": cases.OTHER_LOSSES["type2"]}
    pong = {"type 1": cases.OTHER_LOSSES["type1"], "type 2": cases.PONG}
    measures: list[tuple[str, dict[str, cases.Case], Callable[[Findings], float]]] = [
        ("table-1, steps", table, final("steps_mean")),
        ("table-1, worst error of Q", table, _worst_error),
        ("table-1, gap", table, final("gap")),
        ("pong, frames", pong, final("steps_mean")),
        ("pong, gap", pong, final("gap")),
    ]
    rows = [
        study.row(f"{name}: {kind}", "similar for both", case, measure)
        for name, kinds, measure in measures
        for kind, case in kinds.items()
    ]
    figure, axes = panels(2, 2)
    shown = product({"table-1": table, "pong": pong}.items(), ("return_mean", "gap"))
    for panel, ((title, kinds), key) in zip(axes, shown, strict=True):
        curves = {
            kind: [curve(key)(run) for run in study.runs(case, is_paper=True)]
            for kind, case in kinds.items()
        }
        plot(panel, f"{title}: -paper preset", curves, key.removesuffix("_mean"))
    notes = [
        "The default network has no auxiliary loss, and stands once, beside the paper's choice."
    ]
    return Sheet(rows, figure, notes)


def ablation(study: Study) -> Sheet:
    figure, axes = panels(1, 2)
    rows = []
    for panel, (task, varied) in zip(axes, cases.ABLATIONS.items(), strict=True):
        measures = {"steps at the end": final("steps_mean")}
        measures["steps over training"] = over_training("steps_mean")
        if task == "table-1":
            measures["takes the table's actions (1: yes)"] = _takes_the_papers_moves
        rows += [
            study.row(f"{task}, {what}: {name}", "", case, measure)
            for what, measure in measures.items()
            for name, case in varied.items()
        ]
        curves = {
            name: [curve("steps_mean")(run) for run in study.runs(case, is_paper=False)]
            for name, case in varied.items()
        }
        plot(panel, f"{task}: default", curves, "steps to cover")
        panel.set_yscale("log")
    notes = [
        "The paper has no such ablation. Its network's state holds no ids, so it cannot go by id.",
        "The consistent argmax takes the first action within 0.2 of the best on table-1. The plain "
        "one has no tolerance, so among equally good actions the network's error decides. "
        "Elsewhere the tolerance is 0.0001, and the two hardly differ.",
        "Steps over training are the mean of the 10 checkpoints.",
    ]
    return Sheet(rows, figure, notes)
