"""Multi-robot coverage: robots move at once, may share a cell, and stay put against a wall."""

import numba
import numpy as np

from actors.envs.base import Outcome
from actors.envs.chance import uniform
from actors.envs.floor import LEFT, Floor
from actors.envs.search import Search, destination, flood, forget, new_search, open_neighbours
from common.specs import Arrays

STEP_COST = 0.5

# The shaped reward, per robot. A move that covers nothing while cells remain costs 1.
SHAPED_STEP_COST = 0.4  # the part of that which a robot with nothing left to do still pays
SPLIT_COST = 0.8  # for each piece that the uncovered area gains, since each needs a trip back
EDGE_COST = 0.15  # for each uncovered neighbour of a covered cell: edges should go first


class Coverage:
    def __init__(self, floor: Floor, slip: float, worlds: int) -> None:
        self.floor = floor
        self._slip = slip
        self._search = new_search(floor.neighbours)
        self._uncovered = np.zeros((worlds, len(floor.walls)), np.uint8)
        self._positions = np.zeros((worlds, floor.robots), np.int64)
        self._streams = np.zeros(worlds, np.uint64)
        self._remaining, self._steps, self._lower_bound = np.zeros((3, worlds), np.int64)

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        floor = self.floor
        self._streams[worlds] = seeds
        self._steps[worlds] = 0
        if floor.random_starts:
            _draw_starts(worlds, floor.starts, self._streams, self._positions)
        else:
            self._positions[worlds] = floor.starts
        self._uncovered[worlds] = floor.to_cover
        self._uncovered[worlds[:, None], self._positions[worlds]] = 0
        self._remaining[worlds] = np.count_nonzero(self._uncovered[worlds], axis=1)
        _farthest_cells(worlds, self._search, self._positions, self._uncovered, self._lower_bound)
        fair_share = -(-self._remaining[worlds] // floor.robots)
        self._lower_bound[worlds] = np.maximum(self._lower_bound[worlds], fair_share)

    def observe(self) -> Arrays:
        return {
            "uncovered": self._uncovered,
            "positions": self._positions,
            "remaining": self._remaining,
        }

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        covered, splits, edges = _move(
            self.floor.neighbours, self.floor.offsets, self._positions, self._uncovered, actions,
            active, self._slip, self._streams,
        )  # fmt: skip
        robots = self.floor.robots
        spare = robots - np.minimum(self._remaining, robots)
        gain = covered + (1 - SHAPED_STEP_COST) * spare - SPLIT_COST * splits - EDGE_COST * edges
        self._remaining -= covered
        self._steps += active
        terminated = active & (self._remaining == 0)
        return Outcome(
            reward=active * (covered - STEP_COST),
            shaped_reward=active * (gain / robots - 1),
            terminated=terminated,
            truncated=active & ~terminated & (self._steps >= self.floor.time_limit),
        )

    def measures(self) -> Arrays:
        return {"completed": self._remaining == 0, "lower_bound": self._lower_bound}


@numba.njit(cache=True)
def _draw_starts(
    worlds: np.ndarray, cells: np.ndarray, streams: np.ndarray, positions: np.ndarray
) -> None:
    """A different cell for each robot: the first draws of a shuffle."""
    for world in worlds:
        deck = cells.copy()
        for robot in range(positions.shape[1]):
            drawn = robot + int(uniform(streams, world) * (len(deck) - robot))
            positions[world, robot], deck[drawn] = deck[drawn], deck[robot]


@numba.njit(cache=True)
def _farthest_cells(
    worlds: np.ndarray,
    search: Search,
    positions: np.ndarray,
    uncovered: np.ndarray,
    distances: np.ndarray,
) -> None:
    for world in worlds:
        reached = flood(search, positions[world], uncovered[world], len(search.queue))
        for cell in search.queue[:reached]:
            if uncovered[world, cell]:
                distances[world] = search.distance[cell]
        forget(search, reached)


@numba.njit(cache=True)
def pieces_gained(uncovered: np.ndarray, cell: int, offsets: np.ndarray) -> int:
    """How covering a cell changes the uncovered area's pieces less its holes (Euler number)."""
    arms = 0
    for move in range(4):
        ahead, aside = offsets[move], offsets[(move + 1) % 4]
        if uncovered[cell + ahead]:
            arms += 0 if uncovered[cell + aside] and uncovered[cell + ahead + aside] else 1
    return arms - 1


@numba.njit(cache=True)
def _move(
    neighbours: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    uncovered: np.ndarray,
    actions: np.ndarray,
    active: np.ndarray,
    slip: float,
    streams: np.ndarray,
) -> np.ndarray:
    """Move the robots. Returns [3, world]: cells covered, pieces gained and edges above two."""
    changes = np.zeros((3, len(positions)), np.int64)
    for world in range(len(positions)):
        if not active[world]:
            continue
        for robot in range(positions.shape[1]):
            move = LEFT if uniform(streams, world) < slip else actions[world, robot]
            cell = destination(neighbours, positions[world, robot], move)
            positions[world, robot] = cell
            if uncovered[world, cell]:
                uncovered[world, cell] = 0
                changes[0, world] += 1
                changes[1, world] += pieces_gained(uncovered[world], cell, offsets)
                changes[2, world] += open_neighbours(uncovered[world], cell, neighbours) - 2
    return changes
