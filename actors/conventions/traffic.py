"""The masks of a fleet: they keep its robots apart, and see to it that the work gets done.

Robots pick in priority order, and each holds the cells near its pick against the later ones. If no
cell has been covered for a while, the robot that is nearest to one gets a way to it that the others
must leave free. That way shortens with every step, whatever the others pick. A robot that others
keep blocking is led around them, to the nearest uncovered cell.
"""

from typing import NamedTuple

import numba
import numpy as np

from actors.envs.chance import uniform
from actors.envs.fleet import STEPS, WAIT, Standing, hold, may_enter
from actors.envs.graph import NONE, inlined
from actors.envs.search import first_move

_PATIENCE = 6  # steps in which the team covers nothing
_MOST_HINDRANCES = 3  # of a robot, since it last covered a cell
_DETOUR = 1000  # cells searched
FREE = -1  # in place of a move that a robot must make


class Traffic(NamedTuple):
    """One step's, before any robot has picked."""

    order: np.ndarray  # [turn] robots: in reading order of their cells, and the failed ones last
    holders: np.ndarray  # [cell]
    duties: np.ndarray  # [robot] the move that it must make, or FREE


@numba.njit(cache=True)
def traffic_of(now: Standing, wishes: np.ndarray) -> Traffic:
    """`wishes` [robot] are the guide's moves. Call it once for each step."""
    order = np.argsort(now.positions + len(now.holders) * ~now.working)
    holders, duties = now.holders.copy(), np.where(now.working, FREE, WAIT)
    team = order[: now.working.sum()]
    is_stalled = now.in_vain.min() >= _PATIENCE
    if is_stalled and not _clear_a_way(now, team, len(holders), holders, duties):
        # Wide robots can block each other all round. Random moves untangle them sooner or later.
        stream = np.array([now.tallies[STEPS]], np.uint64)
        for robot in team:
            duties[robot] = int(4 * uniform(stream, 0))
    for turn, robot in enumerate(team):
        is_open = open_moves(now.neighbours, now.holders, now.positions[robot], robot)
        is_blocked = wishes[robot] != 0 and not wishes[robot] & is_open
        now.hindered[robot] = now.hindered[robot] * (now.in_vain[robot] > 0) + is_blocked
        if now.hindered[robot] >= _MOST_HINDRANCES and duties[robot] == FREE:
            unheld = holders.copy()  # holding this way too would hinder the others in turn
            now.hindered[robot] *= _clear_a_way(now, team[turn : turn + 1], _DETOUR, unheld, duties)
    return Traffic(order, holders, duties)


@numba.njit(cache=True)
def _clear_a_way(
    now: Standing, robots: np.ndarray, most_cells: int, holders: np.ndarray, duties: np.ndarray
) -> bool:
    """Search from these robots, each around all others, for the nearest uncovered cell.

    The robot that finds it holds its whole way there, and must set out on it.
    """
    came_from, owner = np.full(len(holders), NONE, np.int32), np.full(len(holders), NONE, np.int16)
    queue, done, reached = np.empty(len(holders), np.int32), 0, len(robots)
    for index, robot in enumerate(robots):
        queue[index], owner[now.positions[robot]] = now.positions[robot], robot
    while not now.uncovered[queue[done]]:
        cell = queue[done]
        done += 1
        for move in range(4):
            ahead = now.neighbours[cell, move]
            if may_enter(holders, ahead, owner[cell]) and owner[ahead] == NONE:
                came_from[ahead], owner[ahead], queue[reached] = cell, owner[cell], ahead
                reached += 1
        if done == min(reached, most_cells):
            return False
    cell, robot = queue[done], owner[queue[done]]
    while came_from[cell] != NONE:
        hold(now.nearness, holders, cell, robot)
        duties[robot] = (now.neighbours[came_from[cell]] == cell).argmax()
        cell = came_from[cell]
    return True


@inlined
def open_moves(neighbours: np.ndarray, holders: np.ndarray, cell: int, robot: int) -> int:
    moves = 0
    for move in range(4):
        moves |= may_enter(holders, neighbours[cell, move], robot) << move
    return moves


@inlined
def legal_moves(is_open: int, duty: int, useful: int) -> int:
    """The useful moves that are open. If there are none, a robot may wait or step aside."""
    if duty != FREE:
        return is_open & 1 << duty or 1 << WAIT
    return is_open & useful or is_open | 1 << WAIT


@numba.njit(cache=True)
def first_legal(now: Standing, wishes: np.ndarray) -> np.ndarray:
    """Orders [robot] for a baseline: the first move of each robot's set that is open, or a wait."""
    order, holders, duties = traffic_of(now, wishes)
    orders = np.empty(len(order), np.int64)
    for robot in order:
        cell = now.positions[robot]
        is_open = open_moves(now.neighbours, holders, cell, robot)
        legal = legal_moves(is_open, duties[robot], wishes[robot])
        orders[robot] = WAIT if legal >> WAIT else first_move(legal, WAIT)
        if orders[robot] != WAIT:
            hold(now.nearness, holders, now.neighbours[cell, orders[robot]], robot)
    return orders
