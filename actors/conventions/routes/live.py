"""Routes that keep up with a fleet: covered cells drop out, and local search mends the rest.

Each route is one piece, laid out backwards: its open end, its cells, and last the robot's own.
Most edits are near the robot, and so they move few slots.
"""

from typing import NamedTuple

import numpy as np

from actors.conventions.routes.distances import (
    Ruler,
    blocks_apart,
    cost,
    distance,
    moves_towards,
    ruler_of,
)
from actors.conventions.routes.mending import mend, prices_for
from actors.conventions.routes.pieces import Pieces, cut, replace, set_clocks
from actors.envs.graph import FAR, MAX_CELLS, NONE, Graph, Job, Routes, inlined, kernel

_STEP = 12  # a step's cost, so that tolls can be fractions of it
_MOST_DRIFT = 0.35  # at a half, no robot would make headway against it
_PAIRS_PER_CELL = 4  # a failure makes the ruler forget them all
_MEETING = 4  # robots this many cells apart may be in each other's way
# The edits tried in a step are the least of these three.
_EDITS_PER_ROBOT, _EDITS_PER_CELL, _EDITS_PER_TEAM = 1500, 100, 15_000


class Drift(NamedTuple):
    """How slips turn a route's cost into the steps that it will take."""

    steps_per_cost: float
    upstream: np.ndarray  # [move] the steps that it will save later, by going against the slips


class LiveRoutes:
    def __init__(self, graph: Graph, routes: Routes, positions: np.ndarray) -> None:
        """The caller changes `positions` in place and calls `follow`, or `graph` and `drop`."""
        everywhere, open_ends = np.ones(len(graph.places), bool), np.full_like(positions, NONE)
        self._backwards = Job(graph, everywhere, open_ends, positions)
        self._positions = positions
        self.ruler = ruler_of(Job(graph, everywhere, positions, open_ends), _PAIRS_PER_CELL)
        self.ruler.tolls[0] = _STEP
        self.drift = Drift(1 / _STEP, np.zeros(4))
        self._working, self._stream = np.ones(len(positions), bool), np.zeros(1, np.uint64)
        self._lay_out([route[::-1] for route in routes.split()])

    def _lay_out(self, backwards: list[np.ndarray]) -> None:
        routes = Routes(np.concatenate(backwards), np.array([len(one) for one in backwards]))
        uncut = MAX_CELLS + 1
        self.pieces = cut(self._backwards, self.ruler, routes, np.random.default_rng(0), uncut)
        self._buffers = np.empty((2, (self.pieces.limit - self.pieces.first).max()), np.int32)

    def follow(self) -> None:
        """Start each route where its robot is now, without the cells that robots stand on."""
        _follow(self.pieces, self.ruler, self._positions, self._working, self._buffers)

    def drop(self, working: np.ndarray, left: np.ndarray, shares: bool) -> None:
        """Robots have failed, and the ruler knows it. `left` marks the cells still to cover.

        If it `shares`, what a robot can no longer do joins the end of a route that ends near.
        """
        self._working, ruler = working.copy(), self.ruler
        positions, orphans = self._positions, []
        routes = self.pieces.routes().split()
        for robot, route in enumerate(routes):
            route = route[left[route] != 0]
            regions = ruler.regions[route]
            is_own = regions == ruler.regions[positions[robot]]  # a failed robot is walled in
            routes[robot] = route[is_own]
            if shares and not is_own.all():
                orphans += [route[regions == region] for region in np.unique(regions[~is_own])]
        for orphan in orphans:
            sizes = np.array([len(route) for route in routes])
            ends = np.array(
                [
                    route[0] if len(route) else at
                    for route, at in zip(routes, positions, strict=True)
                ]
            )
            legs = abs(ruler.places[ends, None] - ruler.places[orphan[[-1, 0]]]).sum(-1)
            handicaps = sizes // 4 + FAR * (ruler.regions[ends] != ruler.regions[orphan[0]])
            heir, is_reversed = divmod(int((legs + handicaps[:, None]).argmin()), 2)
            routes[heir] = np.concatenate([orphan[::-1] if is_reversed else orphan, routes[heir]])
        self._lay_out(routes)

    def expect(self, slips: np.ndarray) -> bool:
        """Price the legs for these chances [move] of a slip. Returns whether a toll changed.

        On open floor with a drift p, a cell takes 1 step downstream, and 1 / (1 - 2p) in any other
        direction. There and back along the drift thus takes 1 - p times as long as across it.
        """
        towards = (slips - np.roll(slips, 2)).clip(0, _MOST_DRIFT)
        drifts = towards[:2] + towards[2:]  # up or down, and left or right
        tolls = np.round(_STEP * drifts / (1 - drifts))
        detours = towards / (1 - 2 * towards)
        self.drift = Drift((1 + detours.sum()) / _STEP, np.roll(detours, 2) - detours)
        if have_changed := bool((tolls != self.ruler.tolls[1:]).any()):
            self.ruler.tolls[1:] = tolls
            set_clocks(self.pieces, self.ruler)
        return have_changed

    def mend(self, cells_left: int, haste: int) -> float:
        """Returns the steps that it saved, over all routes."""
        pieces, working = self.pieces, self._working
        lengths, team = pieces.clock[pieces.last], np.count_nonzero(working)
        edits = min(
            _EDITS_PER_ROBOT // haste, min(_EDITS_PER_CELL * cells_left, _EDITS_PER_TEAM) // team
        )
        prices = prices_for(lengths, working, _STEP)
        mend(pieces, self.ruler, prices, working, edits, self._stream, self._buffers)
        return (lengths - pieces.clock[pieces.last]).sum() * self.drift.steps_per_cost

    def approaches(self) -> np.ndarray:
        """[robot] the set of moves that begin a shortest way to the next cell of its route."""
        moves = np.zeros(len(self._working), np.int64)
        _approach(self.pieces, self.ruler, moves)
        return moves


@inlined
def _goal(pieces: Pieces, robot: int) -> int:
    """The next cell of its route, or NONE."""
    return pieces.cells[pieces.last[robot] - 1]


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
        slot = pieces.slot_of[cell]
        if slot != NONE:
            replace(pieces, ruler, pieces.piece_of[cell], slot - 1, slot + 1, buffers[0], 0)
            pieces.piece_of[cell] = pieces.slot_of[cell] = NONE
    for robot in range(len(positions)):
        for other in range(robot):
            is_near = blocks_apart(ruler.places, positions[robot], positions[other]) <= _MEETING
            if is_near and working[robot] and working[other]:
                _trade_if_shorter(pieces, ruler, robot, other, buffers)


@kernel
def _trade_if_shorter(
    pieces: Pieces, ruler: Ruler, robot: int, other: int, buffers: np.ndarray
) -> None:
    """Robots are alike. So two that would have to pass each other take each other's routes."""
    first, last, limit, cells = pieces.first, pieces.last, pieces.limit, pieces.cells
    goal, other_goal = _goal(pieces, robot), _goal(pieces, other)
    here, there = cells[last[robot]], cells[last[other]]
    as_is = distance(ruler, here, goal) + distance(ruler, there, other_goal)
    if distance(ruler, here, other_goal) + distance(ruler, there, goal) >= as_is:
        return
    size, other_size = last[robot] - first[robot] - 1, last[other] - first[other] - 1
    if first[robot] + other_size >= limit[robot] or first[other] + size >= limit[other]:
        return
    for index in range(size):
        buffers[0, index] = cells[first[robot] + 1 + index]
    for index in range(other_size):
        buffers[1, index] = cells[first[other] + 1 + index]
    replace(pieces, ruler, robot, first[robot], last[robot], buffers[1], other_size)
    replace(pieces, ruler, other, first[other], last[other], buffers[0], size)


@kernel
def _approach(pieces: Pieces, ruler: Ruler, moves: np.ndarray) -> None:
    for robot in range(len(moves)):
        moves[robot] = moves_towards(ruler, pieces.cells[pieces.last[robot]], _goal(pieces, robot))


@kernel
def saved_by(pieces: Pieces, ruler: Ruler, drift: Drift, robot: int, move: int) -> float:
    """The steps by which the routes, unmended, would shorten if the robot made this move."""
    cells, clock, last = pieces.cells, pieces.clock, pieces.last[robot]
    goal, cell = _goal(pieces, robot), ruler.neighbours[cells[last], move]
    if cell == NONE:
        return 0.0
    saved, slot = clock[last] - clock[last - 1] - cost(ruler, goal, cell), pieces.slot_of[cell]
    if slot != NONE and cell != goal:
        saved += clock[slot + 1] - clock[slot - 1] - cost(ruler, cells[slot - 1], cells[slot + 1])
    return saved * drift.steps_per_cost + drift.upstream[move] * (goal != NONE)
