"""The routes as a convention of operation in the coverage environment, where robots may share."""

import numpy as np

from actors.conventions.routes.distances import Ruler, moves_towards, ruler_of
from actors.conventions.routes.search import agreed_routes
from actors.envs.coverage_baselines import Nearest
from actors.envs.floor import BORDER, Floor
from actors.envs.graph import MAX_CELLS, NONE, Job, Routes, graph_of, job_of, kernel
from actors.envs.search import first_move
from common.errors import InputError
from common.specs import Arrays


class RouteFollower:
    """Plans at an episode's start. Then each robot heads for the next cell of its route that is
    still uncovered, from wherever it is. With none left, it heads for the nearest such cell."""

    def __init__(self, floor: Floor, worlds: int) -> None:
        self._flat = np.flatnonzero(~floor.walls)  # [cell] its index in the environment
        if len(self._flat) > MAX_CELLS:
            raise InputError(f"routes take up to {MAX_CELLS:,} floor cells")
        self._graph = graph_of(~floor.walls.reshape(-1, floor.shape[1] + 2 * BORDER))
        self._nearest = Nearest(floor)
        self._goals = np.zeros((worlds, len(self._flat)), np.int32)
        self._next, self._end = np.zeros((2, worlds, floor.robots), np.int64)  # in `_goals`
        self._latest: tuple[bytes, Routes] | None = None

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        cells = np.searchsorted(self._flat, raw["positions"])
        for world in np.flatnonzero(first):
            wanted = raw["uncovered"][world, self._flat].astype(bool)
            homes = np.full_like(cells[world], NONE)
            routes = self._routes(job_of(self._graph, wanted, cells[world], homes))
            self._goals[world, : len(routes.cells)] = routes.cells
            self._end[world] = routes.counts.cumsum()
            self._next[world] = self._end[world] - routes.counts
        moves = np.full(cells.shape, NONE)
        ahead = self._goals, self._next, self._end
        _follow(self._ruler, *ahead, cells, self._flat, raw["uncovered"], moves)
        if (is_idle := moves == NONE).any():
            moves[is_idle] = self._nearest.act(raw, first)[is_idle]
        return moves

    def _routes(self, job: Job) -> Routes:
        """On a map that marks the starts, all episodes have the same."""
        start = job.starts.tobytes() + job.wanted.tobytes()
        if self._latest is None or self._latest[0] != start:
            self._ruler = ruler_of(job)
            self._latest = start, agreed_routes(job, self._ruler)
        return self._latest[1]


@kernel
def _follow(
    ruler: Ruler,
    goals: np.ndarray,
    following: np.ndarray,
    ends: np.ndarray,
    cells: np.ndarray,
    flat: np.ndarray,
    uncovered: np.ndarray,
    moves: np.ndarray,
) -> None:
    """Fill in `moves` [world, robot] for the robots that have a goal left."""
    for world in range(len(cells)):
        for robot in range(cells.shape[1]):
            cell, index = cells[world, robot], following[world, robot]
            while index < ends[world, robot] and not uncovered[world, flat[goals[world, index]]]:
                index += 1
            following[world, robot] = index
            if index == ends[world, robot]:
                continue
            moves[world, robot] = first_move(moves_towards(ruler, cell, goals[world, index]), NONE)
