"""Exact distances between any two cells, in memory that grows with the cells alone.

Near pairs stand in a table. Far ones are searched for, led by landmarks, and then remembered.
"""

from typing import NamedTuple

import numpy as np

from actors.envs.graph import FAR, MAX_CELLS, NONE, Graph, Job, inlined, kernel

CANDIDATES = 8
_REACH = 4  # of the table, in steps
_SIDE = 2 * _REACH + 1
_LANDMARKS = 8


class Ruler(NamedTuple):
    """Threads may share all but `visits` and `stacks`."""

    places: np.ndarray
    neighbours: np.ndarray
    regions: np.ndarray
    table: np.ndarray  # [cell, offset in a square around it]: the distance, or 0 if beyond reach
    candidates: np.ndarray  # [cell, rank]: the nearest wanted cells, for wanted cells and ends
    landmarks: np.ndarray  # [cell, landmark] distances
    remembered: np.ndarray  # a pair and its distance in one number, so that no write is torn
    visits: np.ndarray  # [cell, (the last search that came here, its steps)]; a last row counts
    stacks: np.ndarray
    tolls: np.ndarray  # what a leg costs for each step, each column and each row that it crosses

    def for_another_thread(self) -> Ruler:
        return self._replace(visits=np.zeros_like(self.visits), stacks=np.empty_like(self.stacks))


def ruler_of(job: Job, pairs_per_cell: int = 256) -> Ruler:
    """`pairs_per_cell` sizes the memory of far pairs."""
    cells = len(job.wanted)
    ruler = Ruler(
        *job.graph,
        job.graph.regions(),
        np.zeros((cells, _SIDE * _SIDE), np.uint8),
        np.full((cells, CANDIDATES), NONE, np.int32),
        _landmark_distances(job.graph, job.starts),
        np.zeros(1 << min(22, (pairs_per_cell * cells).bit_length()), np.int64),
        np.zeros((cells + 1, 2), np.int32),
        np.empty((2, 4 * cells), np.int32),
        np.array([1, 0, 0]),
    )
    ends = np.concatenate([job.starts, job.homes[job.homes != NONE]])
    _survey(ruler, np.union1d(np.flatnonzero(job.wanted), ends), job.wanted)
    return ruler


def remeasure(ruler: Ruler, closed: np.ndarray, regions: np.ndarray) -> None:
    """For a ruler of all cells, whose graph has lost the ways into the cells `closed`.

    The landmarks' bounds still hold, since no distance has shrunk.
    """
    (left, top), (right, bottom) = ruler.places[closed].min(0), ruler.places[closed].max(0)
    x, y = ruler.places.T
    is_near = (left - _REACH <= x) & (x <= right + _REACH)
    near = np.flatnonzero(is_near & (top - _REACH <= y) & (y <= bottom + _REACH))
    ruler.regions[:], ruler.remembered[:] = regions, 0
    ruler.table[near], ruler.candidates[near] = 0, NONE
    _survey(ruler, near, np.ones(len(regions), bool))


def _landmark_distances(graph: Graph, starts: np.ndarray) -> np.ndarray:
    """Each landmark is the cell farthest from those before it."""
    from_starts = graph.spread(starts)[0]
    is_reached = from_starts < FAR
    nearest, columns = np.where(is_reached, FAR + from_starts, 0), []
    for _ in range(_LANDMARKS):
        columns.append(graph.spread(np.array([nearest.argmax()]))[0])
        nearest = np.where(columns[-1] < FAR, np.minimum(nearest, columns[-1]), nearest)
    return np.stack(columns, axis=1)


@inlined
def begin_search(visits: np.ndarray, cell: int) -> int:
    """Returns the number that marks this search's visits."""
    visits[-1, 0] += 1
    visits[cell, 0], visits[cell, 1] = visits[-1, 0], 0
    return visits[-1, 0]


@inlined
def _offset(places: np.ndarray, cell: int, other: int) -> int:
    across, down = places[other, 0] - places[cell, 0], places[other, 1] - places[cell, 1]
    return (down + _REACH) * _SIDE + across + _REACH


@kernel
def _survey(ruler: Ruler, cells: np.ndarray, wanted: np.ndarray) -> None:
    """Fill in the table and the candidates of these cells."""
    visits, queue = ruler.visits, ruler.stacks[0]
    for origin in cells:
        search = begin_search(visits, origin)
        queue[0], done, reached, found = origin, 0, 1, 0
        while done < reached and (found < CANDIDATES or visits[queue[done], 1] < _REACH):
            cell = queue[done]
            done += 1
            for heading in range(4):
                # Turning with the queue keeps the candidates from leaning to one side.
                ahead = ruler.neighbours[cell, (heading + origin) % 4]
                if ahead == NONE or visits[ahead, 0] == search:
                    continue
                visits[ahead, 0], visits[ahead, 1] = search, visits[cell, 1] + 1
                queue[reached] = ahead
                reached += 1
                if visits[ahead, 1] <= _REACH:
                    ruler.table[origin, _offset(ruler.places, origin, ahead)] = visits[ahead, 1]
                if wanted[ahead] and found < CANDIDATES:
                    ruler.candidates[origin, found] = ahead
                    found += 1


@inlined
def blocks_apart(places: np.ndarray, cell: int, other: int) -> int:
    """The distance if there were no walls."""
    return abs(places[cell, 0] - places[other, 0]) + abs(places[cell, 1] - places[other, 1])


@inlined
def at_least(ruler: Ruler, cell: int, other: int) -> int:
    """A bound on the distance, which changes by exactly one with each step."""
    bound = blocks_apart(ruler.places, cell, other)
    for landmark in range(_LANDMARKS):
        bound = max(bound, abs(ruler.landmarks[cell, landmark] - ruler.landmarks[other, landmark]))
    return bound


@inlined
def distance(ruler: Ruler, cell: int, other: int) -> int:
    """NONE is at no distance from anywhere."""
    if cell == NONE or other == NONE:
        return 0
    if blocks_apart(ruler.places, cell, other) <= _REACH:
        known = ruler.table[cell, _offset(ruler.places, cell, other)]
        if known:
            return known + 0
    pair = min(cell, other) * MAX_CELLS + max(cell, other) + 1
    index = (pair * 0x2545F4914F6CDD1D >> 32) & (len(ruler.remembered) - 1)
    entry = ruler.remembered[index]
    if entry // MAX_CELLS == pair:
        return entry % MAX_CELLS
    if ruler.regions[cell] != ruler.regions[other]:
        return FAR
    steps = _search(ruler, np.int64(cell), np.int64(other))
    ruler.remembered[index] = pair * MAX_CELLS + steps
    return steps


@kernel
def moves_towards(ruler: Ruler, cell: int, goal: int) -> int:
    """The moves that begin a shortest way, with bit i for move i."""
    moves, steps = 0, distance(ruler, goal, cell)
    for move in range(4):
        ahead = ruler.neighbours[cell, move]
        if ahead != NONE and distance(ruler, goal, ahead) < steps:
            moves |= 1 << move
    return moves


@inlined
def with_tolls(ruler: Ruler, cell: int, other: int, steps: int) -> int:
    """The cost of a leg of this many steps."""
    places, tolls = ruler.places, ruler.tolls
    if min(cell, other) == NONE:
        return 0
    if tolls[0] == 1:
        return steps
    across, down = places[cell, 0] - places[other, 0], places[cell, 1] - places[other, 1]
    return tolls[0] * steps + tolls[1] * abs(across) + tolls[2] * abs(down)


@inlined
def cost(ruler: Ruler, cell: int, other: int) -> int:
    return with_tolls(ruler, cell, other, distance(ruler, cell, other))


@kernel
def _search(ruler: Ruler, origin: int, goal: int) -> int:
    """A*. A step leaves the estimate as it is or adds two, so two stacks do for a heap."""
    visits, stacks = ruler.visits, ruler.stacks
    search = begin_search(visits, origin)
    estimate = at_least(ruler, origin, goal)
    stacks[0, 0], now, size, later = origin, 0, 1, 0
    while True:
        if not size:
            now, size, later, estimate = 1 - now, later, 0, estimate + 2
        size -= 1
        cell = stacks[now, size]
        if cell == goal:
            return estimate
        steps = visits[cell, 1] + 1
        for heading in range(4):
            ahead = ruler.neighbours[cell, heading]
            if ahead == NONE or (visits[ahead, 0] == search and visits[ahead, 1] <= steps):
                continue
            visits[ahead, 0], visits[ahead, 1] = search, steps
            if steps + at_least(ruler, ahead, goal) <= estimate:
                stacks[now, size] = ahead
                size += 1
            else:
                stacks[1 - now, later] = ahead
                later += 1
