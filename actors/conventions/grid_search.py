"""Conflict-based search (Sharon et al., 2015) on an open 8x8 grid, with a bound on its work.

A cell is 8 * row + column, and a set of cells is the bits of one uint64.
"""

import numba
import numpy as np

SIDE = 8
HORIZON = 24  # cells in a path; the longest free one has 15
MOST_NODES = 128

_SHIFTS = (0, 1, -1, SIDE, -SIDE)  # what each move adds to a cell
_FIRST_COLUMN, _LAST_COLUMN = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


@numba.njit(cache=True, inline="always")
def _only(cell: int) -> np.uint64:
    return np.uint64(1) << np.uint64(cell)


@numba.njit(cache=True, inline="always")
def _moved(cells: np.uint64, move: int) -> np.uint64:
    """Where the cells get by one move. Those that would leave the grid drop out."""
    shift = _SHIFTS[move]
    if abs(shift) == 1:
        cells &= ~(_LAST_COLUMN if shift > 0 else _FIRST_COLUMN)
    return cells << np.uint64(shift) if shift > 0 else cells >> np.uint64(-shift)


@numba.njit(cache=True)
def _shortest_path(start: int, goal: int, barred: np.ndarray, path: np.ndarray) -> int:
    """Fill `path` [time], entering no cell of `barred` [time, move] by that move at that time.

    Returns the time from which it rests at the goal, or -1 if there is no such path.
    """
    rests_from = 0
    for time in range(HORIZON):
        if barred[time, 0] & _only(goal):
            rests_from = time + 1
    reachable = np.zeros(HORIZON, np.uint64)
    reachable[0] = _only(start)
    arrival = 0
    while arrival < rests_from or not reachable[arrival] & _only(goal):
        arrival += 1
        if arrival == HORIZON:
            return -1
        for move in range(5):
            reachable[arrival] |= _moved(reachable[arrival - 1], move) & ~barred[arrival, move]

    path[arrival:] = goal
    for time in range(arrival, 0, -1):
        nearest = 2 * SIDE**2
        for move in range(5):
            if _moved(reachable[time - 1], move) & ~barred[time, move] & _only(path[time]):
                # Of equally short ways, the one that keeps nearest to the start is straightest.
                cell = path[time] - _SHIFTS[move]
                apart = (cell // SIDE - start // SIDE) ** 2 + (cell % SIDE - start % SIDE) ** 2
                if apart < nearest:
                    nearest, path[time - 1] = apart, cell
    return arrival


@numba.njit(cache=True)
def _conflicts(paths: np.ndarray) -> tuple[int, int, int, int]:
    """How often two agents share a cell or swap, and the first such time and pair."""
    count, first = 0, (0, 0, 0)
    for time in range(1, HORIZON):
        for agent in range(len(paths)):
            for other in range(agent):
                here, there = paths[agent, time], paths[other, time]
                swap = here == paths[other, time - 1] and there == paths[agent, time - 1]
                if here == there or swap:
                    if not count:
                        first = (time, other, agent)
                    count += 1
    return (count, *first)


@numba.njit(cache=True)
def _bar(barred: np.ndarray, path: np.ndarray, other_path: np.ndarray, time: int) -> None:
    """Keep an agent from what it did in a conflict: the shared cell, or its half of the swap."""
    for move in range(5):
        if path[time] == other_path[time] or path[time] - path[time - 1] == _SHIFTS[move]:
            barred[time, move] |= _only(path[time])


@numba.njit(cache=True)
def find_paths(starts: np.ndarray, goals: np.ndarray, most_nodes: int) -> np.ndarray:
    """Paths [world, agent, time] without conflicts and of the least total length.

    `starts` [world, agent] are distinct cells, and so are `goals`. Where the search would
    need more than `most_nodes`, the paths are those with the fewest conflicts that it met.
    """
    worlds, agents = starts.shape
    found = np.empty((worlds, agents, HORIZON), np.int64)
    paths = np.empty((most_nodes, agents, HORIZON), np.int64)
    barred = np.empty((most_nodes, agents, HORIZON, 5), np.uint64)
    lengths = np.empty((most_nodes, agents), np.int64)
    conflicts = np.empty((most_nodes, 4), np.int64)
    rank = np.empty(most_nodes)  # of open nodes: total length, then conflicts
    for world in range(worlds):
        start, goal = starts[world], goals[world]
        barred[0] = 0
        for agent in range(agents):
            lengths[0, agent] = _shortest_path(
                start[agent], goal[agent], barred[0, agent], paths[0, agent]
            )
        conflicts[0] = _conflicts(paths[0])
        node, nodes = 0, 1
        while conflicts[node, 0] and nodes + 2 <= most_nodes:
            _, time, one, two = conflicts[node]
            for agent, other in ((one, two), (two, one)):
                child = nodes
                paths[child], lengths[child] = paths[node], lengths[node]
                barred[child] = barred[node]
                _bar(barred[child, agent], paths[node, agent], paths[node, other], time)
                lengths[child, agent] = _shortest_path(
                    start[agent], goal[agent], barred[child, agent], paths[child, agent]
                )
                if lengths[child, agent] >= 0:
                    conflicts[child] = _conflicts(paths[child])
                    rank[child] = lengths[child].sum() - 1 / (1 + conflicts[child, 0])
                    nodes += 1
            rank[node] = np.inf
            node = int(rank[:nodes].argmin())
            if rank[node] == np.inf:
                break
        found[world] = paths[conflicts[:nodes, 0].argmin() if conflicts[node, 0] else node]
    return found
