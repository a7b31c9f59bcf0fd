"""Breadth-first searches on a floor. A set of moves is a bit mask, with bit i for move i."""

from typing import NamedTuple

import numba
import numpy as np

from actors.envs.graph import NONE

ALL_MOVES = 0b1111


class Search(NamedTuple):
    """A floor, and the work space that searching it needs."""

    neighbours: np.ndarray  # [cell, move], or NONE where the way is closed
    queue: np.ndarray
    first_moves: np.ndarray  # [cell] moves that begin a shortest way there; 0 if not reached
    distance: np.ndarray  # [cell]
    owner: np.ndarray  # [cell] the nearest robot


def new_search(neighbours: np.ndarray) -> Search:
    queue, distance, owner = np.zeros((3, len(neighbours)), np.int32)
    return Search(neighbours, queue, np.zeros(len(neighbours), np.uint8), distance, owner)


@numba.njit(cache=True, inline="always")
def open_neighbours(uncovered: np.ndarray, cell: int, neighbours: np.ndarray) -> int:
    count = 0
    for move in range(4):
        if neighbours[cell, move] != NONE:
            count += uncovered[neighbours[cell, move]]
    return count


@numba.njit(cache=True, inline="always")
def destination(neighbours: np.ndarray, cell: int, move: int) -> int:
    return cell if neighbours[cell, move] == NONE else neighbours[cell, move]


@numba.njit(cache=True, inline="always")
def first_move(moves: int, otherwise: int) -> int:
    for move in range(4):
        if moves >> move & 1:
            return move
    return otherwise


@numba.njit(cache=True)
def flood(search: Search, robots: np.ndarray, wanted: np.ndarray, enough: int) -> int:
    """Spread from the robots until `enough` wanted cells, and all as near, are reached.

    Returns how many cells were reached. They stand in `queue`, nearest first.
    The caller must `forget` them, which clears their first moves, before the next search.
    """
    neighbours, queue, first_moves, distance, owner = search
    reached = 0
    for robot, cell in enumerate(robots):
        if not first_moves[cell]:
            first_moves[cell], distance[cell], owner[cell] = ALL_MOVES, 0, robot
            queue[reached] = cell
            reached += 1
    done = found = 0
    while done < reached and found < enough:
        layer_end = reached
        for cell in queue[done:layer_end]:
            steps, robot = distance[cell] + 1, owner[cell]
            for move in range(4):
                neighbour = neighbours[cell, move]
                if neighbour == NONE:
                    continue
                moves = 1 << move if steps == 1 else first_moves[cell]
                if not first_moves[neighbour]:
                    first_moves[neighbour] = moves
                    distance[neighbour], owner[neighbour] = steps, robot
                    queue[reached] = neighbour
                    reached += 1
                    found += wanted[neighbour]
                elif distance[neighbour] == steps and owner[neighbour] == robot:
                    first_moves[neighbour] |= moves
        done = layer_end
    return reached


@numba.njit(cache=True, inline="always")
def forget(search: Search, reached: int) -> None:
    for cell in search.queue[:reached]:
        search.first_moves[cell] = 0


@numba.njit(cache=True)
def nearest_wanted(search: Search, robot: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    """The distance from `robot` [1] to a wanted cell, and the moves that shorten it; or zeros."""
    reached = flood(search, robot, wanted, 1)
    distance = moves = 0
    for cell in search.queue[1:reached]:
        if wanted[cell]:
            distance = search.distance[cell]
            moves |= search.first_moves[cell]
    forget(search, reached)
    return distance, moves


@numba.njit(cache=True)
def approach_all(
    search: Search, robots: np.ndarray, wanted: np.ndarray, distances: np.ndarray, moves: np.ndarray
) -> None:
    """Fill in `nearest_wanted` for a whole team, from one search out of the wanted cells."""
    reached = flood(search, np.flatnonzero(wanted), wanted, 1)
    for robot, cell in enumerate(robots):
        distances[robot] = search.distance[cell] if search.first_moves[cell] else 0
        moves[robot] = 0
        for move in range(4):
            neighbour = destination(search.neighbours, cell, move)
            if search.first_moves[neighbour] and search.distance[neighbour] < distances[robot]:
                moves[robot] |= 1 << move
    forget(search, reached)
