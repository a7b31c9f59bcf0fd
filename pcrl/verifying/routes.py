"""Checks the routes in lockstep: their shape, the walls and the robots' separation."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pcrl.verifying.faults import MOST_SHOWN, counted, first_few
from pcrl.verifying.floors import Floor, GridFloor, MetricFloor
from pcrl.verifying.geometry import BATCH, TOLERANCE, point_to_segment
from pcrl.verifying.schema import Plan

MOST_JUMPS_TRACED = 100  # each may pass every wall of the map


@dataclass(frozen=True)
class Routes:
    """Arrays are by [robot, step]; a move has the number of the step that it leaves."""

    robots: list[int]
    cells: np.ndarray
    jumps: np.ndarray
    driven: list[np.ndarray]

    def moves(self) -> tuple[np.ndarray, np.ndarray]:
        """From and to which cell. In a plan of no steps each robot stands still once."""
        if self.cells.shape[1] == 1:
            return self.cells, self.cells
        return self.cells[:, :-1], self.cells[:, 1:]


def read_routes(plan: Plan, floor: Floor) -> tuple[Routes | None, list[str]]:
    """The routes and the faults of their shape. There are none to judge if they leave the grid."""
    faults = _claim_faults(plan)
    length = max(map(len, plan.paths))
    pairs = np.array([path + path[-1:] * (length - len(path)) for path in plan.paths], np.intp)
    driven = [np.array(stretch, np.intp) for stretch in plan.driven if stretch]
    outside = np.argwhere(~floor.holds(pairs))
    lines = (
        f"robot {plan.robots[robot]}, step {step}: {tuple(pairs[robot, step].tolist())} "
        "is outside the grid"
        for robot, step in outside
    )
    strays = first_few(lines, len(outside), "steps outside the grid")
    for kind, parts in (("driven", driven), ("blocked", [np.array(plan.blocked, np.intp)])):
        cells = np.concatenate([np.empty(0, np.intp), *parts], axis=None).reshape(-1, 2)
        outside = cells[~floor.holds(cells)]
        lines = (f"the {kind} cell ({x}, {y}) is outside the grid" for x, y in outside)
        strays += first_few(lines, len(outside), f"{kind} cells outside the grid")
    if strays:
        return None, faults + strays

    routes = Routes(plan.robots, floor.cells(pairs), _jumps(pairs), list(map(floor.cells, driven)))
    jumps = np.argwhere(routes.jumps)
    lines = (
        f"robot {plan.robots[robot]}, step {step}: jumps from "
        f"{floor.name(routes.cells[robot, step])} to {floor.name(routes.cells[robot, step + 1])}"
        for robot, step in jumps
    )
    faults += first_few(lines, len(jumps), "jumps")
    breaks = [cell for stretch in driven for cell in floor.cells(stretch[1:][_jumps(stretch)])]
    lines = (f"a driven stretch jumps to {floor.name(cell)}" for cell in breaks)
    return routes, faults + first_few(lines, len(breaks), "jumps in driven stretches")


def _jumps(pairs: np.ndarray) -> np.ndarray:
    return abs(np.diff(pairs, axis=-2)).sum(axis=-1) > 1


def _claim_faults(plan: Plan) -> list[str]:
    lengths, homes = [], []
    for robot, path, home in zip(plan.robots, plan.paths, plan.homes, strict=True):
        last = len(path) - 1
        if last != plan.makespan:
            steps = counted(last, "step")
            lengths.append(f"robot {robot} has {steps}, but the makespan is {plan.makespan}")
        if home not in (None, path[-1]):
            homes.append(f"robot {robot}, step {last}: ends at {path[-1]}, not at its home {home}")
    faults = first_few(lengths, len(lengths), "paths of another length")
    if plan.lower_bound > plan.makespan:
        faults.append(f"the lower bound {plan.lower_bound} exceeds the makespan {plan.makespan}")
    return faults + first_few(homes, len(homes), "robots away from home")


def wall_faults(routes: Routes, floor: GridFloor | MetricFloor) -> list[str]:
    starts, ends = routes.moves()
    # A standstill adds nothing to the move before it.
    chosen = starts != ends
    chosen[:, 0] = True
    chosen.flat[np.flatnonzero(routes.jumps)[MOST_JUMPS_TRACED:]] = False
    robots, steps = np.nonzero(chosen)
    starts, ends = starts[chosen], ends[chosen]
    a, b = floor.points(starts), floor.points(ends)

    def doing(index: np.integer) -> str:
        start, end = floor.name(starts[index]), floor.name(ends[index])
        place = f"its place {start}" if start == end else f"its move from {start} to {end}"
        return f"robot {routes.robots[robots[index]]}, step {steps[index]}: {place}"

    if isinstance(floor, GridFloor):
        hits = ~(floor.free.flat[starts] & floor.free.flat[ends])
        if (long := abs(b - a) > 1).any():
            # The frame of these pixels has y upwards, so the rows are negated.
            hits[long] |= floor.walls.clearance(a[long].conj(), b[long].conj(), 1.0) == 0
        lines = (f"{doing(index)} meets a wall" for index in np.flatnonzero(hits))
        return first_few(lines, hits.sum(), "moves that meet a wall")

    faults = []
    for name, obstacle in floor.obstacles.items():
        metres = obstacle.clearance(a, b, floor.radius)
        close = np.flatnonzero(metres < floor.radius - TOLERANCE)
        lines = (
            f"{doing(index)} is {metres[index]:.6g} m from {name}; the radius is {floor.radius:g} m"
            if metres[index]
            else f"{doing(index)} meets {name}"
            for index in close
        )
        faults += first_few(lines, len(close), f"moves too near {name}")
    return faults


def separation_faults(routes: Routes, floor: Floor) -> list[str]:
    starts, ends = routes.moves()
    team, lines, count = len(starts), list[str](), 0
    span = max(1, 8 * BATCH // team**2)
    for first in range(0, starts.shape[1], span):
        a, b = (floor.points(cells[:, first : first + span].T).ravel() for cells in (starts, ends))
        # Time is a third axis, on which the steps lie out of each other's reach.
        middles, reach = (a + b) / 2, floor.gap + abs(b - a).max()
        times = np.arange(len(a)) // team * 2 * reach
        tree = KDTree(np.column_stack([middles.real, middles.imag, times]), balanced_tree=False)
        one, other = tree.query_pairs(reach, output_type="ndarray").T
        # As one robot sees it, the other drives along a straight segment.
        apart = point_to_segment(0, a[one] - a[other], b[one] - b[other])
        close = np.flatnonzero(apart < floor.gap)
        count += len(close)
        for pair in close[np.lexsort((other[close], one[close]))][: MOST_SHOWN - len(lines)]:
            step, robots = first + one[pair] // team, [one[pair] % team, other[pair] % team]
            names = " and ".join(str(routes.robots[robot]) for robot in robots)
            when, what = _meeting(floor, starts[robots, step], ends[robots, step], apart[pair])
            lines.append(f"robots {names}, step {step + when}: {what}")
    return first_few(lines, count, "collisions")


def _meeting(floor: Floor, starts: np.ndarray, ends: np.ndarray, apart: float) -> tuple[int, str]:
    """How two moves collide, and whether that is at their start (0) or at their end (1)."""
    if starts[0] == starts[1]:
        return 0, f"both start this step in {floor.name(starts[0])}"
    if ends[0] == ends[1]:
        return 1, f"share {floor.name(ends[0])}"
    places = f"{floor.name(starts[0])} and {floor.name(starts[1])}"
    if (starts == ends[::-1]).all():
        return 0, f"swap {places}"
    if isinstance(floor, MetricFloor):
        return 0, f"come within {apart:.6g} m, from {places}; they need {2 * floor.radius:g} m"
    return 0, f"meet on their ways from {places}"
