"""Coverage without learning. No network ever calls these."""

import numba
import numpy as np

from actors.envs.floor import Floor, position_order
from actors.envs.search import (
    Search,
    approach_all,
    destination,
    first_move,
    flood,
    forget,
    nearest_wanted,
    new_search,
    open_neighbours,
)
from common.specs import Arrays


class Nearest:
    """The paper's heuristic: each robot heads for its nearest uncovered cell."""

    def __init__(self, floor: Floor) -> None:
        self._search = new_search(floor.neighbours)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return _nearest(self._search, raw["positions"], raw["uncovered"], raw["remaining"])


class Greedy:
    """In priority order, each robot enters an uncovered cell that no earlier robot is entering.

    With none beside it, it heads for the nearest in its own region (the cells that are nearer
    to it than to any other robot), or else anywhere. Among equally near cells it takes the
    one with the fewest uncovered neighbours.
    """

    def __init__(self, floor: Floor) -> None:
        self._search = new_search(floor.neighbours)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        order = position_order(raw["positions"])
        return _greedy(self._search, raw["positions"], raw["uncovered"], raw["remaining"], order)


@numba.njit(cache=True)
def _nearest(
    search: Search, positions: np.ndarray, uncovered: np.ndarray, remaining: np.ndarray
) -> np.ndarray:
    actions = np.zeros(positions.shape, np.int64)
    distances, moves = np.zeros_like(positions[0]), np.zeros_like(positions[0])
    for world in np.flatnonzero(remaining):
        approach_all(search, positions[world], uncovered[world], distances, moves)
        for robot in range(len(moves)):
            actions[world, robot] = first_move(moves[robot], 0)
    return actions


@numba.njit(cache=True)
def _tightest_nearest(search: Search, robot: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    """The distance and moves to the nearest wanted cell with the fewest wanted neighbours."""
    reached = flood(search, robot, wanted, 1)
    distance, fewest, moves = 0, 5, 0
    for cell in search.queue[1:reached]:
        if wanted[cell] and open_neighbours(wanted, cell, search.neighbours) < fewest:
            fewest = open_neighbours(wanted, cell, search.neighbours)
            distance, moves = search.distance[cell], search.first_moves[cell]
    forget(search, reached)
    return distance, moves


@numba.njit(cache=True)
def greedy_moves(
    search: Search, positions: np.ndarray, uncovered: np.ndarray, remaining: int, order: np.ndarray
) -> np.ndarray:
    """[robot] the set of moves that `Greedy` finds best, in one world."""
    best, unclaimed = np.zeros(len(positions), np.int64), uncovered.copy()
    forget(search, flood(search, positions, unclaimed, remaining))
    owner = search.owner.copy()
    for robot in order:
        position = positions[robot : robot + 1]
        distance, moves = _tightest_nearest(search, position, unclaimed)
        if distance > 1:
            own = unclaimed * (owner == robot)
            moves = _tightest_nearest(search, position, own)[1] if own.any() else moves
        elif distance == 0:  # all are claimed, but a claimant may slip
            _, moves = nearest_wanted(search, position, uncovered)
        best[robot] = moves
        unclaimed[destination(search.neighbours, position[0], first_move(moves, 0))] = 0
    return best


@numba.njit(cache=True)
def _greedy(
    search: Search,
    positions: np.ndarray,
    uncovered: np.ndarray,
    remaining: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    actions = np.zeros(positions.shape, np.int64)
    for world in np.flatnonzero(remaining):
        best = greedy_moves(
            search, positions[world], uncovered[world], remaining[world], order[world]
        )
        for robot, moves in enumerate(best):
            actions[world, robot] = first_move(moves, 0)
    return actions
