"""Turns routes into timed paths on which no two robots meet, one robot after another."""

from collections import deque

import numpy as np

from actors.conventions.routes.bookings import Bookings
from actors.conventions.routes.distances import Ruler
from actors.conventions.routes.safe_paths import safe_path
from actors.envs.graph import NONE, Job, Routes
from actors.envs.nearness import Nearness, nearness_of

_MOST_FAILURES = 6  # of one robot in one pass
_NO_PATH = np.zeros(0, np.int32)


def free_paths(job: Job, ruler: Ruler, routes: Routes) -> list[np.ndarray]:
    """Each robot's cell at every step, as if it were alone."""
    nothing = Bookings(nearness_of(len(job.wanted)))
    ends = zip(job.starts, routes.split(), job.homes, strict=True)
    return [safe_path(ruler, nothing, *route, stays=False, limited=False) for route in ends]


def padded(paths: list[np.ndarray]) -> np.ndarray:
    """[robot, step]. Robots that are done stand still."""
    steps = np.arange(max(map(len, paths)))
    return np.array([path[steps.clip(max=len(path) - 1)] for path in paths])


class Timetable:
    def __init__(self, job: Job, ruler: Ruler, routes: Routes, nearness: Nearness) -> None:
        self._job, self._ruler, self._nearness = job, ruler, nearness
        self._goals, self._bookings = routes.split(), Bookings(nearness)
        self._free_paths = free_paths(job, ruler, routes)
        self._lengths = np.array([len(path) for path in self._free_paths])
        self._depths = self._depths_in_dock(job.starts)
        # A robot without a path keeps its start this many steps, to have time to get away.
        self._grace = 1 + 2 * self._depths.clip(max=len(job.starts) * 16)
        self.paths = [_NO_PATH] * len(job.starts)
        for robot in range(len(job.starts)):
            self._set(robot, _NO_PATH, stays=False)

    def fill(self) -> list[int]:
        """Returns the robots for which no path was found. With none, `paths` are done.

        In a first pass robots vanish when they are done, and those at a dock's rim go first.
        In the second each finds a place to stay, and those deepest in a dock go first.
        """
        stuck = self._pass(np.lexsort((-self._lengths, self._depths)), stays=False)
        homes = self._job.homes
        depths = self._depths_in_dock(np.where(homes == NONE, self._job.starts, homes))
        return stuck or self._pass(np.lexsort((-self._lengths, -depths)), stays=True)

    def _depths_in_dock(self, cells: np.ndarray) -> np.ndarray:
        """[robot] steps from its cell to the nearest one that has room around it."""
        graph, taken = self._job.graph, np.zeros(len(self._job.wanted), bool)
        taken[self._nearness.around(cells)] = True
        taken |= np.append(taken, False)[graph.neighbours].any(1)
        return graph.spread(np.flatnonzero(~taken))[0][cells]

    def _pass(self, order: np.ndarray, stays: bool) -> list[int]:
        queue, failures, stuck = deque(order), np.zeros_like(order), []
        while queue:
            robot = queue.popleft()
            self._lift(robot)
            if len(path := self._path(robot, self._bookings, stays)):
                self._set(robot, path, stays)
            elif failures[robot] == _MOST_FAILURES:
                stuck.append(robot)
            else:
                failures[robot] += 1
                again = self._give_way(robot, stays, firmly=failures[robot] % 3 == 0)
                queue = deque(dict.fromkeys([*again, *queue]))
        return stuck

    def _give_way(self, robot: int, stays: bool, firmly: bool) -> list[int]:
        """Book something for a robot that found no path. Returns those that must go again.

        At first it only keeps the place where it was run over: its start for longer, or its
        end. `firmly`, it takes the path that it likes, and those in its way begin anew.
        """
        if not stays:
            self._grace[robot] = min(2 * self._grace[robot], self._lengths.max() + 2)
        path = self.paths[robot] if stays else _NO_PATH
        if firmly:
            path = self._path_among_starts(robot)
        others = self._bookings.in_the_way(*self._claim(robot, path, stays), len(self.paths))
        for other in others if firmly else ():
            self._set(other, _NO_PATH, stays)
        self._set(robot, path, stays)
        return [*others] if len(path) else [*others, robot]

    def _claim(self, robot: int, path: np.ndarray, stays: bool) -> tuple[np.ndarray, bool]:
        """What a robot books. Without a path, that is its start."""
        if len(path):
            return path, stays
        return np.full(self._grace[robot], self._job.starts[robot], np.int32), False

    def _set(self, robot: int, path: np.ndarray, stays: bool) -> None:
        self._lift(robot)
        self._bookings.book(robot, *self._claim(robot, path, stays))
        self.paths[robot] = path

    def _lift(self, robot: int) -> None:
        self._bookings.cancel(robot, np.append(self.paths[robot], self._job.starts[robot]))

    def _path_among_starts(self, robot: int) -> np.ndarray:
        bookings = Bookings(self._nearness)
        for other in range(len(self.paths)):
            if other != robot:
                bookings.book(other, *self._claim(other, _NO_PATH, stays=False))
        return self._path(robot, bookings, stays=False)

    def _path(self, robot: int, bookings: Bookings, stays: bool) -> np.ndarray:
        for path in (self._free_paths[robot], self.paths[robot]):
            if len(path) and not len(bookings.in_the_way(path, stays, len(self.paths))):
                return path
        route = self._job.starts[robot], self._goals[robot], self._job.homes[robot]
        return safe_path(self._ruler, bookings, *route, stays=stays, limited=True)
