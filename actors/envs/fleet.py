"""What a fleet knows of its work, and the rule that keeps its robots apart.

The rule is a plan's: a robot enters no cell that is near where another stands or is going. A cell's
holder is the robot that is near it, so that a robot may enter the cells that no other holds.
"""

from typing import NamedTuple

import numba
import numpy as np

from actors.envs.floor import MOVES as GRID_MOVES
from actors.envs.graph import NONE, Graph, inlined
from actors.envs.ground import Ground
from actors.envs.nearness import Nearness

MOVES = (*GRID_MOVES, "wait")
WAIT = MOVES.index("wait")
SEVERAL = -2  # hold a cell
_LARGEST_TRAP = 1000  # cells; no robot is near more
_TRUSTED_AFTER = 10  # moves, at which half of an observed rate of slips counts

# What `tallies` count.
REMAINING, STEPS = range(2)


class Standing(NamedTuple):
    """For kernels. All of it changes in place."""

    neighbours: np.ndarray  # [cell, move], without the ways that failed robots close
    nearness: Nearness
    uncovered: np.ndarray  # [cell] uint8: left to cover, and within reach
    holders: np.ndarray  # [cell]: a working robot, SEVERAL or NONE
    positions: np.ndarray  # [robot] cells
    working: np.ndarray  # [robot] bool
    orders: np.ndarray  # [robot] the move that it was last told to make
    slips: np.ndarray  # [(seen, could have been seen), move], in the whole team
    in_vain: np.ndarray  # [robot] steps since it last covered a cell
    hindered: np.ndarray  # [robot] in how many of those others blocked it, as traffic.py counts
    tallies: np.ndarray  # cells left, and steps so far


class Fleet:
    """Follows a fleet through one episode, from the positions and failures that it is told."""

    def __init__(self, ground: Ground, starts: np.ndarray) -> None:
        self.ground, self.graph = ground, Graph(ground.graph.places, ground.graph.neighbours.copy())
        self.cut_off_cells = 0
        self.closures: list[np.ndarray] = []  # the cells that each took out of the graph
        robots, positions = len(starts), starts.astype(np.int32)
        self.now = Standing(
            self.graph.neighbours,
            ground.nearness,
            ground.to_cover.astype(np.uint8),
            np.full(len(ground.to_cover), NONE, np.int16),
            positions,
            np.ones(robots, bool),
            np.full(robots, WAIT, np.int64),
            np.zeros((2, 4)),
            np.zeros(robots, np.int64),
            np.zeros(robots, np.int64),
            np.zeros(2, np.int64),
        )
        self.now.uncovered[starts] = 0
        self._give_up_what_is_out_of_reach()

    @property
    def remaining(self) -> int:
        return int(self.now.tallies[REMAINING])

    @property
    def failures(self) -> int:
        return int(np.count_nonzero(~self.now.working))

    def fail(self, robots: np.ndarray, cells: np.ndarray | None = None) -> None:
        """They stop for good, and close the ways near `cells`, or else near where they stand."""
        now = self.now
        now.working[robots] = False
        for cell in now.positions[robots] if cells is None else cells:
            self._close(now.nearness.around(cell[None]))
        self._give_up_what_is_out_of_reach()

    def _close(self, cells: np.ndarray) -> None:
        neighbours = self.now.neighbours
        for move in range(4):
            beyond = neighbours[cells, move]
            neighbours[beyond[beyond != NONE], move ^ 2] = NONE
        neighbours[cells] = NONE
        self.closures.append(cells)

    def _close_around_a_trapped_robot(self) -> bool:
        """A wide robot in a small pocket is near some cells outside it wherever it goes."""
        now, regions = self.now, self.regions
        occupied = regions[now.positions[now.working]]
        for region in occupied[np.bincount(regions)[occupied] <= _LARGEST_TRAP]:
            pocket = np.flatnonzero(regions == region)
            near, counts = np.unique(now.nearness.around(pocket), return_counts=True)
            barred = near[(counts == len(pocket)) & (regions[near] != region)]
            if (now.neighbours[barred] != NONE).any():
                self._close(barred)
                return True
        return False

    def _give_up_what_is_out_of_reach(self) -> None:
        now = self.now
        self.regions = self.graph.regions()
        while len(now.nearness.cells) > len(self.regions) and self._close_around_a_trapped_robot():
            self.regions = self.graph.regions()
        is_beyond = ~np.isin(self.regions, self.regions[now.positions[now.working]], kind="table")
        self.cut_off_cells += int(np.count_nonzero(now.uncovered[is_beyond]))
        now.uncovered[is_beyond] = 0
        now.tallies[REMAINING] = np.count_nonzero(now.uncovered)
        hold_positions(now)


@numba.njit(cache=True)
def slip_chances(slips: np.ndarray) -> np.ndarray:
    """[move] the chance that a robot makes it instead of another, by what has been seen."""
    return slips[0] / (slips[1] + _TRUSTED_AFTER)


@inlined
def may_enter(holders: np.ndarray, cell: int, robot: int) -> bool:
    return cell != NONE and (holders[cell] == NONE or holders[cell] == robot)


@inlined
def hold(nearness: Nearness, holders: np.ndarray, cell: int, robot: int) -> None:
    for index in range(nearness.firsts[cell], nearness.firsts[cell + 1]):
        near = nearness.cells[index]
        holders[near] = robot if may_enter(holders, near, robot) else SEVERAL


@inlined
def claim(nearness: Nearness, holders: np.ndarray, cell: int, robot: int) -> bool:
    """Hold a cell, if the robot may enter it."""
    is_open = may_enter(holders, cell, robot)
    if is_open:
        hold(nearness, holders, cell, robot)
    return is_open


@numba.njit(cache=True)
def hold_positions(now: Standing) -> None:
    now.holders[:] = NONE
    for robot in np.flatnonzero(now.working):
        hold(now.nearness, now.holders, now.positions[robot], robot)


@numba.njit(cache=True)
def arrive(now: Standing, orders: np.ndarray, cells: np.ndarray) -> int:
    """End a step in which the robots had these orders, and came to these cells.

    Returns the number that they covered.
    """
    covered = 0
    for robot, cell in enumerate(cells):
        for move, aside in enumerate(now.neighbours[now.positions[robot]]):
            if orders[robot] != WAIT and orders[robot] != move and aside != NONE:
                now.slips[0, move] += cell == aside
                now.slips[1, move] += 1
        now.positions[robot], now.orders[robot] = cell, orders[robot]
        now.in_vain[robot] = 0 if now.uncovered[cell] else now.in_vain[robot] + 1
        covered += now.uncovered[cell]
        now.uncovered[cell] = 0
    now.tallies[REMAINING] -= covered
    now.tallies[STEPS] += 1
    hold_positions(now)
    return covered
