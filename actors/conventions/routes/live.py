"""Routes that keep up with a fleet: covered cells drop out, and local search mends the rest.

Each route is one piece, laid out backwards: its open end, the cells, and last the robot's own.
Most edits are near the robot, and so they move few slots.
"""

import numpy as np

from actors.conventions.routes.annealing import STRIDE, Prices, attempt, scrambled
from actors.conventions.routes.distances import Ruler, blocks_apart, distance, remeasured, ruler_of
from actors.conventions.routes.graph import FAR, MAX_CELLS, NONE, Graph, Job, inlined, kernel
from actors.conventions.routes.pieces import Pieces, cut, replace
from actors.conventions.routes.rollout import Routes

P = np.array([100, 200, 0.1, 0.0, 0.5, 1.0, 0.2, 8, 0.05, 4])
_MEETING = 4  # robots this many cells apart may be in each other's way


class LiveRoutes:
    def __init__(self, graph: Graph, routes: Routes, positions: np.ndarray) -> None:
        """The caller changes `graph` in place, and then calls `drop`."""
        self._graph = graph
        everywhere = np.ones(len(graph.places), bool)
        self._job = Job(graph, everywhere, np.full_like(positions, NONE), positions)
        self.ruler = ruler_of(Job(graph, everywhere, positions, self._job.starts))
        self._is_working = np.ones(len(positions), bool)
        self._stream = np.zeros(1, np.uint64)
        self._lay_out([route[::-1] for route in routes.split()])

    def _lay_out(self, backwards: list[np.ndarray]) -> None:
        routes = Routes(np.concatenate(backwards), np.array([len(one) for one in backwards]))
        self.pieces = cut(self._job, self.ruler, routes, np.random.default_rng(0), MAX_CELLS + 1)
        self._buffers = np.empty((2, (self.pieces.limit - self.pieces.first).max()), np.int32)
        self._prices = np.zeros((2, len(backwards)))
        self._prices[1] = 1

    def follow(self) -> None:
        _follow(self.pieces, self.ruler, self._job.homes, self._is_working, self._buffers)

    def drop(self, working: np.ndarray, closed: np.ndarray, left: np.ndarray, share: bool) -> None:
        """Robots have failed, and closed some cells. With `share` others take over their routes."""
        self._is_working = working.copy()
        self.ruler = ruler = remeasured(self.ruler, self._graph, closed)
        positions, orphans = self._job.homes, []
        routes = self.pieces.routes().split()
        for robot, route in enumerate(routes):
            route = route[left[route] != 0]
            regions = ruler.regions[route]
            is_own = (regions == ruler.regions[positions[robot]]) & working[robot]
            routes[robot] = route[is_own]
            orphans += [route[regions == region] for region in np.unique(regions[~is_own])]
        for orphan in orphans if share else ():
            ends = np.array([[*route[:1], at][0] for route, at in zip(routes, positions)])
            loads = np.array([len(route) for route in routes]) + FAR * ~working
            costs = np.empty((len(routes), 2), np.int64)
            _legs(ruler, ends, orphan[[-1, 0]], costs)
            heir, is_reversed = divmod(int((costs + loads[:, None] // 4).argmin()), 2)
            routes[heir] = np.concatenate([orphan[::-1] if is_reversed else orphan, routes[heir]])
        self._lay_out(routes)

    def mend(self) -> int:
        return _mend(self.pieces, self.ruler, self._is_working, self._prices, self._stream, self._buffers, P)


@kernel
def _legs(ruler: Ruler, cells: np.ndarray, others: np.ndarray, steps: np.ndarray) -> None:
    for one in range(len(cells)):
        for other in range(len(others)):
            steps[one, other] = distance(ruler, cells[one], others[other])


@inlined
def goal_of(pieces: Pieces, robot: int) -> int:
    """The next cell of its route, or NONE."""
    return pieces.cells[pieces.last[robot] - 1]


@inlined
def length_of(pieces: Pieces, robot: int) -> int:
    return pieces.clock[pieces.last[robot]]


@kernel
def _follow(
    pieces: Pieces, ruler: Ruler, positions: np.ndarray, working: np.ndarray, buffers: np.ndarray
) -> None:
    for robot in range(len(positions)):
        last = pieces.last[robot]
        pieces.cells[last] = positions[robot]
        replace(pieces, ruler, robot, last - 1, last, buffers[0], 0)
    for robot in range(len(positions)):
        cell = positions[robot]
        if pieces.piece_of[cell] != NONE:
            slot = pieces.slot_of[cell]
            replace(pieces, ruler, pieces.piece_of[cell], slot - 1, slot + 1, buffers[0], 0)
            pieces.piece_of[cell] = pieces.slot_of[cell] = NONE
    for robot in range(len(positions)):
        for other in range(robot):
            if blocks_apart(ruler.places, positions[robot], positions[other]) <= _MEETING:
                if working[robot] and working[other]:
                    _trade_if_shorter(pieces, ruler, robot, other, buffers)


@kernel
def _trade_if_shorter(
    pieces: Pieces, ruler: Ruler, robot: int, other: int, buffers: np.ndarray
) -> None:
    """Robots are alike. So two that would have to pass each other take each other's routes."""
    first, last, cells = pieces.first, pieces.last, pieces.cells
    goal, other_goal = goal_of(pieces, robot), goal_of(pieces, other)
    here, there = cells[last[robot]], cells[last[other]]
    as_is = distance(ruler, here, goal) + distance(ruler, there, other_goal)
    if distance(ruler, here, other_goal) + distance(ruler, there, goal) >= as_is:
        return
    size, other_size = last[robot] - first[robot] - 1, last[other] - first[other] - 1
    if first[robot] + other_size >= pieces.limit[robot] or first[other] + size >= pieces.limit[other]:
        return
    for index in range(size):
        buffers[0, index] = cells[first[robot] + 1 + index]
    for index in range(other_size):
        buffers[1, index] = cells[first[other] + 1 + index]
    replace(pieces, ruler, robot, first[robot], last[robot], buffers[1], other_size)
    replace(pieces, ruler, other, first[other], last[other], buffers[0], size)


@inlined
def _draw(stream: np.ndarray) -> np.uint64:
    stream[0] += STRIDE
    return scrambled(stream[0])


@kernel
def _mend(
    pieces: Pieces,
    ruler: Ruler,
    working: np.ndarray,
    room: np.ndarray,
    stream: np.ndarray,
    buffers: np.ndarray,
    P: np.ndarray,
) -> int:
    first, last, robots = pieces.first, pieces.last, len(working)
    total = team = longest = 0
    for robot in range(robots):
        total, team = total + length_of(pieces, robot), team + working[robot]
        if length_of(pieces, robot) > length_of(pieces, longest):
            longest = robot
    mean = total / team
    tolerance = P[5] * mean ** P[4] + 0.5
    for robot in range(robots):
        room[0, robot] = length_of(pieces, robot) - mean + tolerance * (1 - P[6])
    prices = Prices(P[2], P[6], 0.5 / tolerance, P[3], room[0], room[1])
    for robot in range(robots):
        for number in range(int(P[0] + P[1]) * working[robot]):
            bits = np.int64(_draw(stream) >> np.uint64(1))
            size, cell = last[robot] - first[robot], NONE
            slot = last[robot] - (bits & 0xFFFFF) % (size + 1 if number >= P[0] else min(size, int(P[9])))
            if (bits >> 20 & 0xFF) < 256 * P[8]:
                giver = (robot, longest, (bits >> 32 & 0xFFF) % robots, robot)[bits >> 28 & 3]
                count = last[giver] - first[giver] - 1
                if not count or ruler.regions[pieces.cells[last[giver]]] != ruler.regions[pieces.cells[last[robot]]]:
                    continue
                cell = pieces.cells[last[giver] - 1 - (bits >> 44) % count]
                if giver != robot:
                    slot = first[robot] + (bits >> 30 & 1)
            attempt(pieces, ruler, prices, working, robot, slot, cell, _draw(stream), buffers)
    after = 0
    for robot in range(robots):
        after += length_of(pieces, robot)
    return total - after


@kernel
def approaches(pieces: Pieces, ruler: Ruler, moves: np.ndarray) -> None:
    """Fill in `moves` [robot]: the set of those that begin a shortest way to its next cell."""
    for robot in range(len(moves)):
        goal, cell = goal_of(pieces, robot), pieces.cells[pieces.last[robot]]
        moves[robot], steps = 0, distance(ruler, goal, cell)
        for move in range(4):
            ahead = ruler.neighbours[cell, move]
            if ahead != NONE and distance(ruler, goal, ahead) < steps:
                moves[robot] |= 1 << move


@kernel
def saved_by(pieces: Pieces, ruler: Ruler, robot: int, cell: int) -> int:
    """The steps by which the routes, unmended, would shorten if the robot moved to this cell."""
    last, goal = pieces.last[robot], goal_of(pieces, robot)
    saved = pieces.clock[last] - pieces.clock[last - 1] - distance(ruler, goal, cell)
    slot = pieces.slot_of[cell]
    if slot == NONE or cell == goal:
        return saved
    shortcut = distance(ruler, pieces.cells[slot - 1], pieces.cells[slot + 1])
    return saved + pieces.clock[slot + 1] - pieces.clock[slot - 1] - shortcut
