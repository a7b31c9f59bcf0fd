"""A trained policy at the wheel of a real fleet: observed positions in, next moves out."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from actors.controllers import Controller
from actors.envs.fleet import MOVES, WAIT, Fleet, arrive, hold_positions
from actors.envs.ground import Ground, grid_ground
from common.errors import InputError
from pcrl.planning.grounds import planned_ground

Point = tuple[float, float]
Positions = Mapping[int, Point | None] | Sequence[Point | None]


class Move(NamedTuple):
    direction: str  # up, left, down, right or wait, on the plan's grid
    target: Point  # where to be after the step, in the units of the positions


def _ids(failed: Iterable[int]) -> list[int]:
    """Flags by robot would pass for the ids 0 and 1, and a table of flags for all ids."""
    if isinstance(failed, Iterable) and not isinstance(failed, Mapping):
        ids = list(failed)
        if all(isinstance(one, Integral) and not isinstance(one, bool) for one in ids):
            return ids
    raise InputError("failed should list the ids of the robots that have failed")


def _rehearse(controller_for: Callable[[Ground], Controller]) -> None:
    """A tiny job with an idle robot and a failure, so that no real step waits for the compiler."""
    corridor = np.ones((1, 4), bool)
    fleet = Fleet(grid_ground(corridor, corridor, 3), np.arange(3))
    controller, raw = controller_for(fleet.ground), {"fleet": np.array([fleet])}
    arrive(fleet.now, controller.act(raw, np.array([True]))[0], fleet.now.positions)
    fleet.fail(np.array([0]))
    controller.act(raw, np.array([False]))


class FleetDriver:
    """Places are in metres on a metric map, and else columns and rows from the top."""

    def __init__(self, plan: Path, controller_for: Callable[[Ground], Controller]) -> None:
        ground, mission = planned_ground(plan)
        _rehearse(controller_for)
        self._ids, self._site = mission.robots, mission.site
        self._nearest = KDTree(self._site.points)
        self._reach = self._site.lattice.pitch if self._site.lattice else 0.75
        self._fleet = Fleet(ground, mission.job.starts)
        self._orders, self._targets = np.full(ground.robots, WAIT), mission.job.starts
        self._controller, self._raw = controller_for(ground), {"fleet": np.array([self._fleet])}
        self._controller.act(self._raw, np.array([True]))  # which sets up the routes

    @property
    def positions(self) -> dict[int, Point]:
        """Each robot's cell as it was last seen, and at first the plan's start."""
        return dict(zip(self._ids, self._points(self._fleet.now.positions), strict=True))

    @property
    def remaining_cells(self) -> int:
        """Those that are left to cover, and that a working robot can reach."""
        return self._fleet.remaining

    @property
    def cut_off_cells(self) -> int:
        """Those that failed robots have put out of reach."""
        return self._fleet.cut_off_cells

    @property
    def steps_in_vain(self) -> int:
        """The steps since any robot last covered a cell."""
        return int(self._fleet.now.in_vain.min())

    def next_moves(self, positions: Positions, failed: Iterable[int] = ()) -> dict[int, Move]:
        """Every robot's move, by its id in the plan. Call it once for each step.

        `positions` are by id, or a list in the plan's order. The robots whose ids are in `failed`
        are obstacles from then on, and their positions may be missing or None. Input that is
        refused changes nothing.
        """
        fleet, now = self._fleet, self._fleet.now
        points, failed = self._by_id(positions), _ids(failed)
        if unknown := {*points, *failed} - {*self._ids}:
            raise InputError(f"the plan has no such robot: {unknown.pop()!r}")
        working = now.working & ~np.isin(self._ids, failed)
        is_seen = np.isin(self._ids, list(points))
        if (is_lost := working & ~is_seen).any():
            robot = self._ids[is_lost.argmax()]
            raise InputError(f"give robot {robot}'s position, or list it as failed")
        cells = now.positions.copy()
        cells[is_seen] = self._cells(
            {robot: points[robot] for robot in self._ids if robot in points}
        )
        self._check(cells, working)

        obstacles = cells[~working & (now.working | (cells != now.positions))]
        # One that has fallen silent may be anywhere on its last move, unless another is seen there.
        unsure = self._targets[now.working & ~is_seen]
        unsure = [
            one
            for one in unsure
            if not np.isin(now.nearness.around(one[None]), cells[working]).any()
        ]
        arrive(now, self._orders, cells)
        if len(obstacles):
            fleet.fail(np.flatnonzero(~working), np.union1d(obstacles, np.array(unsure, int)))

        self._orders = np.full(len(cells), WAIT)
        if fleet.remaining:
            self._orders = self._controller.act(self._raw, np.array([False]))[0]
        reachable = np.column_stack([now.neighbours[cells], cells])
        self._targets = reachable[range(len(cells)), self._orders]
        moves = map(
            Move, np.take(MOVES, self._orders).tolist(), self._points(self._targets), strict=True
        )
        return dict(zip(self._ids, moves, strict=True))

    def _points(self, cells: np.ndarray) -> list[Point]:
        return list(map(tuple, self._site.points[cells].tolist()))

    def _by_id(self, positions: Positions) -> dict[int, Point]:
        if not isinstance(positions, Mapping):
            if not isinstance(positions, Sized) or len(positions) != len(self._ids):
                raise InputError(f"give a position for each of the {len(self._ids)} robots")
            positions = dict(zip(self._ids, positions, strict=True))
        return {robot: point for robot, point in positions.items() if point is not None}

    def _cells(self, points: dict[int, Point]) -> np.ndarray:
        """The nearest to each."""
        try:
            places = np.asarray_chkfinite([*points.values()], float).reshape(len(points), 2)
        except TypeError, ValueError:
            raise InputError("a position should be two finite numbers, x and y") from None
        apart, cells = self._nearest.query(places)
        if (is_astray := apart > self._reach).any():
            robot, (x, y) = [*points][is_astray.argmax()], places[is_astray.argmax()]
            raise InputError(f"robot {robot} at {x:.10g},{y:.10g} is off the plan's floor")
        return cells

    def _check(self, cells: np.ndarray, working: np.ndarray) -> None:
        now, regions = self._fleet.now, self._fleet.regions
        seen = now._replace(positions=cells, working=working | True, holders=now.holders.copy())
        hold_positions(seen)
        if (is_crowded := working & (seen.holders[cells] != range(len(cells)))).any():
            robot = self._ids[is_crowded.argmax()]
            raise InputError(f"robot {robot} is nearer to another than the plan allows")
        if (has_leapt := working & (regions[cells] != regions[now.positions])).any():
            robot = self._ids[has_leapt.argmax()]
            raise InputError(f"no way leads from robot {robot}'s last position to this one")
