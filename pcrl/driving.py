"""A trained policy at the wheel of a real fleet: observed positions in, next moves out."""

from collections.abc import Callable, Collection, Mapping, Sequence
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


class Move(NamedTuple):
    direction: str  # up, left, down, right or wait, on the plan's grid
    target: Point  # where to be after the step, in the units of the positions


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
        self._orders = np.full(ground.robots, WAIT)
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

    def next_moves(
        self, positions: Mapping[int, Point] | Sequence[Point], failed: Collection[int] = ()
    ) -> dict[int, Move]:
        """Every robot's move, by its id in the plan. Call it once for each step.

        `positions` are by id, or a list in the plan's order. A robot in `failed` is an obstacle
        from then on, and needs no position. Input that is refused changes nothing.
        """
        fleet, now = self._fleet, self._fleet.now
        if not isinstance(positions, Mapping):
            if len(positions) != len(self._ids):
                raise InputError(f"give a position for each of the {len(self._ids)} robots")
            positions = dict(zip(self._ids, positions, strict=True))
        if unknown := {*positions, *failed} - {*self._ids}:
            raise InputError(f"the plan has no such robot: {unknown.pop()!r}")
        fails_now = np.isin(self._ids, list(failed)) & now.working
        cells = self._cells(positions, fails_now)
        self._check(cells)
        arrive(now, self._orders, cells)
        if fails_now.any():
            fleet.fail(np.flatnonzero(fails_now))
        self._orders = np.full(len(cells), WAIT)
        if fleet.remaining:
            self._orders = self._controller.act(self._raw, np.array([False]))[0]
        targets = np.column_stack([now.neighbours[cells], cells])[range(len(cells)), self._orders]
        moves = map(Move, np.take(MOVES, self._orders).tolist(), self._points(targets))
        return dict(zip(self._ids, moves, strict=True))

    def _points(self, cells: np.ndarray) -> list[Point]:
        return list(map(tuple, self._site.points[cells].tolist()))

    def _cells(self, positions: Mapping[int, Point], fails_now: np.ndarray) -> np.ndarray:
        """[robot] the nearest to its position. A failed robot stays where it was."""
        now = self._fleet.now
        is_seen = np.isin(self._ids, list(positions)) & now.working
        if (is_lost := now.working & ~is_seen & ~fails_now).any():
            raise InputError(
                f"give robot {self._ids[is_lost.argmax()]}'s position, or list it as failed"
            )
        ids = np.compress(is_seen, self._ids).tolist()
        try:
            points = np.asarray_chkfinite([positions[one] for one in ids], float).reshape(
                len(ids), 2
            )
        except (TypeError, ValueError):
            raise InputError("a position should be two finite numbers, x and y") from None
        cells = now.positions.copy()
        apart, cells[is_seen] = self._nearest.query(points)
        if (is_astray := apart > self._reach).any():
            robot, (x, y) = ids[is_astray.argmax()], points[is_astray.argmax()]
            raise InputError(f"robot {robot} at {x:.10g},{y:.10g} is off the plan's floor")
        return cells

    def _check(self, cells: np.ndarray) -> None:
        now, regions = self._fleet.now, self._fleet.regions
        seen = now._replace(
            positions=cells, working=np.ones_like(now.working), holders=now.holders.copy()
        )
        hold_positions(seen)
        if (is_crowded := seen.holders[cells] != range(len(cells))).any():
            robots = " and ".join(map(str, np.compress(is_crowded, self._ids)[:2]))
            raise InputError(f"robots {robots} are nearer to others than the plan allows")
        if (has_leapt := regions[cells] != regions[now.positions]).any():
            robot = self._ids[has_leapt.argmax()]
            raise InputError(f"no way leads from robot {robot}'s last position to this one")
