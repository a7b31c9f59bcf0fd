"""What tells each robot of a fleet where to head. Alone, each is a baseline that learns nothing."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from actors.conventions.routes.distances import remeasure, ruler_of
from actors.conventions.routes.live import LiveRoutes
from actors.conventions.routes.search import agreed_routes
from actors.conventions.traffic import first_legal
from actors.envs.coverage_baselines import greedy_moves
from actors.envs.fleet import STEPS, Fleet, slip_chances
from actors.envs.graph import NONE, Job, Routes
from actors.envs.search import approach_all, new_search
from common import health
from common.specs import Arrays

_STEPS_BETWEEN_TOLLS = 4


class Guide(Protocol):
    def wishes(self) -> np.ndarray:
        """[robot] the set of moves that it should make one of. Called once for each step."""


class Greedy:
    """Coverage's rule, among the working robots."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._search = fleet, new_search(fleet.now.neighbours)

    def wishes(self) -> np.ndarray:
        now, wishes = self._fleet.now, np.zeros(len(self._fleet.now.working), np.int64)
        cells = now.positions[now.working].astype(np.int64)
        wishes[now.working] = greedy_moves(
            self._search, cells, now.uncovered, self._fleet.remaining, cells.argsort()
        )
        return wishes


def _first_routes(fleet: Fleet) -> Routes:
    """A ground with fixed starts keeps them for its later episodes."""
    ground, now = fleet.ground, fleet.now
    if ground.routes is not None:
        return ground.routes
    job = Job(fleet.graph, now.uncovered != 0, now.positions, np.full_like(now.positions, NONE))
    routes = agreed_routes(job, ruler_of(job), ground.haste)
    health.beat()
    if ground.starts is not None:
        ground.routes = routes
    return routes


class _FleetRoutes(LiveRoutes):
    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.graph, _first_routes(fleet), fleet.now.positions)
        self._fleet, self._closures_seen = fleet, len(fleet.closures)

    def keep_up(self, shares: bool) -> bool:
        """Returns whether a robot has failed since the last step."""
        fleet = self._fleet
        closures, self._closures_seen = fleet.closures[self._closures_seen :], len(fleet.closures)
        for cells in closures:
            remeasure(self.ruler, cells, fleet.regions)
        if closures:
            self.drop(fleet.now.working, fleet.now.uncovered, shares)
        self.follow()
        return bool(closures)


class RoutesThenGreedy:
    """Each robot keeps to its first route. When that is done, it helps as `Greedy` would."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._greedy = fleet, Greedy(fleet)
        self._routes = _FleetRoutes(fleet)

    def wishes(self) -> np.ndarray:
        self._routes.keep_up(shares=False)
        wishes = self._routes.approaches()
        is_idle = (wishes == 0) & self._fleet.now.working
        return np.where(is_idle, self._greedy.wishes(), wishes) if is_idle.any() else wishes


class MendedRoutes:
    """At every step the routes are mended, evened out, and turned to suit the slips.

    A robot without one heads for the nearest cell, since slips may yet leave that to it.
    """

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._search = fleet, new_search(fleet.now.neighbours)
        self.routes = _FleetRoutes(fleet)
        self.steps_saved = 0.0  # by the mending in this step

    def wishes(self) -> np.ndarray:
        fleet, now, routes = self._fleet, self._fleet.now, self.routes
        # A failure or a new toll means a pass over all routes, which is enough for one step.
        is_busy = routes.keep_up(shares=True)
        if not is_busy and now.tallies[STEPS] % _STEPS_BETWEEN_TOLLS == 0:
            is_busy = routes.expect(slip_chances(now.slips))
        self.steps_saved = 0.0 if is_busy else routes.mend(fleet.remaining, fleet.ground.haste)
        wishes = routes.approaches()
        if (is_idle := (wishes == 0) & now.working).any():
            cells, (distances, nearest) = now.positions.astype(int), np.zeros((2, len(wishes)), int)
            approach_all(self._search, cells, now.uncovered, distances, nearest)
            wishes[is_idle] = nearest[is_idle]
        return wishes


class Guided:
    """Plays a guide alone."""

    def __init__(self, guide: Callable[[Fleet], Guide], robots: int) -> None:
        self._new_guide, self._robots = guide, robots
        self._guides: dict[int, Guide] = {}

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        actions = np.zeros((len(first), self._robots), np.int64)
        for world, fleet in enumerate(raw["fleet"]):
            if first[world]:
                self._guides[world] = self._new_guide(fleet)
            if fleet.remaining:
                orders = first_legal(fleet.now, self._guides[world].wishes())
                actions[world, : len(orders)] = orders
        return actions
