"""What each robot sees around itself in coverage. No size depends on the map or the team.

Every feature is a byte that networks read as 0 to 1.
"""

from typing import NamedTuple

import numba
import numpy as np

from actors.envs.coverage import pieces_gained
from actors.envs.floor import BORDER, MOVES, Floor
from actors.envs.search import (
    ALL_MOVES,
    Search,
    approach_all,
    destination,
    flood,
    forget,
    nearest_wanted,
    new_search,
    open_neighbours,
)
from actors.observers.squashing import ON, squash
from common.specs import Arrays, ArraySpec, InputSpec

_CROP = (2 * BORDER + 1) ** 2
_BLOCKS, _BLOCK_SIDE = 5, 5
_NEAR_RADIUS = 2
_NEAR = (2 * _NEAR_RADIUS + 1) ** 2

# A search from every far robot would cost robots * cells a step.
_HEEDS_CLAIMS_WITHIN = 8

# Where each part of an observation begins.
_COARSE = 3 * _CROP
_REGION = _COARSE + _BLOCKS**2
_STANDING = _REGION + 11
_OBSERVATION_SIZE = _STANDING + 6

# Where each part of a view begins.
_PER_MOVE = 3 * _NEAR
_VIEW_SIZE = _PER_MOVE + 6 * len(MOVES) + 2


class _Step(NamedTuple):
    """The state of one step's micro-steps, per world."""

    walls: np.ndarray  # [cell]
    offsets: np.ndarray  # [move]
    positions: np.ndarray  # [world, turn]
    unclaimed: np.ndarray  # [world, cell] uncovered once the earlier robots have moved
    moved: np.ndarray  # [world, cell] earlier robots, where they are going
    waiting: np.ndarray  # [world, cell] robots that have not picked yet
    remaining: np.ndarray  # [world] unclaimed cells
    own_moves: np.ndarray  # [world, turn] towards the nearest cell of the robot's own region
    approach: np.ndarray  # [world, turn] towards the nearest uncovered cell, claimed or not
    distance: np.ndarray  # [world, turn] to that cell


class LocalViews:
    def __init__(self, floor: Floor, guide: bool, worlds: int, in_turn: bool = True) -> None:
        """Unless `in_turn`, no view or mask depends on another robot's move."""
        self.spec = InputSpec(
            agents=floor.robots,
            actions=len(MOVES),
            observation=ArraySpec("uint8", (floor.robots, _OBSERVATION_SIZE)),
            view=ArraySpec("uint8", (_VIEW_SIZE,)),
        )
        self._floor, self._guide, self._in_turn = floor, guide, in_turn
        self._search = new_search(floor.neighbours)
        per_turn, per_cell = (worlds, floor.robots), (worlds, len(floor.walls))
        self._step = _Step(
            floor.walls,
            floor.offsets,
            positions=np.zeros(per_turn, np.int64),
            unclaimed=np.zeros(per_cell, np.uint8),
            moved=np.zeros(per_cell, np.int16),
            waiting=np.zeros(per_cell, np.int16),
            remaining=np.zeros(worlds, np.int64),
            own_moves=np.zeros(per_turn, np.int64),
            approach=np.zeros(per_turn, np.int64),
            distance=np.zeros(per_turn, np.int64),
        )

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        order = self._floor.priority_order(raw["positions"])
        self._step.positions[:] = np.take_along_axis(raw["positions"], order, axis=1)
        self._step.unclaimed[:] = raw["uncovered"]
        self._step.remaining[:] = raw["remaining"]
        self._step.moved[:] = self._step.waiting[:] = 0
        observation = self.spec.observation.zeros(len(order))
        _observe(self._search, self._step, observation)
        return {"order": order, "alive": np.ones(order.shape, bool), "observation": observation}

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        view, mask = self.spec.view.zeros(len(actions)), np.ones((len(actions), len(MOVES)), bool)
        _look(self._search, self._step, turn, actions, self._in_turn, self._guide, view, mask)
        return view, mask


@numba.njit(cache=True)
def _crop(
    plane: np.ndarray, centre: int, radius: int, stride: int, unit: int, out: np.ndarray
) -> None:
    side = 2 * radius + 1
    for row in range(side):
        start = centre + (row - radius) * stride - radius
        for column in range(side):
            out[row * side + column] = min(ON, plane[start + column] * unit)


@numba.njit(cache=True)
def _coarse_crops(uncovered: np.ndarray, positions: np.ndarray, out: np.ndarray) -> None:
    """The uncovered share of each block around each robot, from a summed-area table."""
    height, width = uncovered.shape
    sums = np.zeros((height + 1, width + 1), np.int32)
    for row in range(height):
        along = 0
        for column in range(width):
            along += uncovered[row, column]
            sums[row + 1, column + 1] = sums[row, column + 1] + along
    reach = _BLOCKS * _BLOCK_SIDE // 2
    for turn, cell in enumerate(positions):
        row, column = divmod(cell, width)
        for block in range(_BLOCKS**2):
            top = row - reach + block // _BLOCKS * _BLOCK_SIDE
            left = column - reach + block % _BLOCKS * _BLOCK_SIDE
            top, bottom = min(max(top, 0), height), min(max(top + _BLOCK_SIDE, 0), height)
            left, right = min(max(left, 0), width), min(max(left + _BLOCK_SIDE, 0), width)
            count = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            out[turn, _COARSE + block] = squash(count, 8)


@numba.njit(cache=True)
def _own_regions(search: Search, step: _Step, world: int, out: np.ndarray) -> None:
    """Describe the uncovered cells that lie nearer to each robot than to any other."""
    uncovered, own_moves = step.unclaimed[world], step.own_moves[world]
    robots = len(own_moves)
    # Per robot: cells that each move leads towards, all its cells, the nearest one's distance.
    towards, cells, nearest = np.zeros((robots, 4)), np.zeros(robots), np.zeros(robots)
    own_moves[:] = 0
    reached = flood(search, step.positions[world], uncovered, step.remaining[world])
    for cell in search.queue[:reached]:
        if uncovered[cell]:
            turn, moves = search.owner[cell], search.first_moves[cell]
            if not cells[turn]:
                nearest[turn] = search.distance[cell]
            if search.distance[cell] == nearest[turn]:
                own_moves[turn] |= moves
            cells[turn] += 1
            for move in range(4):
                towards[turn, move] += moves >> move & 1
    forget(search, reached)
    for turn in range(robots):
        for move in range(4):
            out[turn, _REGION + move] = ON * (own_moves[turn] >> move & 1)
            out[turn, _REGION + 4 + move] = squash(towards[turn, move], 8)
        out[turn, _REGION + 8] = squash(nearest[turn], 4)
        out[turn, _REGION + 9] = squash(cells[turn], 2)
        out[turn, _REGION + 10] = squash(cells[turn], 32)


@numba.njit(cache=True)
def _observe(search: Search, step: _Step, observation: np.ndarray) -> None:
    stride, cells = step.offsets[2], len(step.walls)
    for world in range(len(observation)):
        uncovered, positions = step.unclaimed[world], step.positions[world]
        for cell in positions:
            step.waiting[world, cell] += 1
        _coarse_crops(uncovered.reshape(-1, stride), positions, observation[world])
        _own_regions(search, step, world, observation[world])
        approach_all(search, positions, uncovered, step.distance[world], step.approach[world])
        work_each = step.remaining[world] / len(positions)
        for turn, cell in enumerate(positions):
            out = observation[world, turn]
            _crop(uncovered, cell, BORDER, stride, ON, out)
            _crop(step.walls, cell, BORDER, stride, ON, out[_CROP:])
            _crop(step.waiting[world], cell, BORDER, stride, ON // 2, out[2 * _CROP :])
            out[_STANDING] = squash(step.distance[world, turn], 4)
            out[_STANDING + 1] = squash(work_each, 1)
            out[_STANDING + 2] = squash(work_each, 16)
            out[_STANDING + 3] = ON * cell // cells
            out[_STANDING + 4] = ON * (cell % stride) // stride
            out[_STANDING + 5] = ON * turn // len(positions)


@numba.njit(cache=True)
def _apply_move(search: Search, step: _Step, world: int, turn: int, move: int) -> None:
    cell = destination(search.neighbours, step.positions[world, turn], move)
    step.moved[world, cell] += 1
    step.remaining[world] -= step.unclaimed[world, cell]
    step.unclaimed[world, cell] = 0


@numba.njit(cache=True)
def _look(
    search: Search,
    step: _Step,
    turn: int,
    actions: np.ndarray,
    in_turn: bool,
    guide: bool,
    view: np.ndarray,
    mask: np.ndarray,
) -> None:
    offsets, stride = step.offsets, step.offsets[2]
    for world in range(len(view)):
        if turn and in_turn:
            _apply_move(search, step, world, turn - 1, actions[world, turn - 1])
        elif turn:  # earlier robots show where they stand, which tells apart those in one cell
            step.moved[world, step.positions[world, turn - 1]] += 1
        cell, unclaimed, out = step.positions[world, turn], step.unclaimed[world], view[world]
        step.waiting[world, cell] -= 1
        _crop(unclaimed, cell, _NEAR_RADIUS, stride, ON, out)
        _crop(step.moved[world], cell, _NEAR_RADIUS, stride, ON // 2, out[_NEAR:])
        _crop(step.waiting[world], cell, _NEAR_RADIUS, stride, ON // 2, out[2 * _NEAR :])
        distance, moves = step.distance[world, turn], step.approach[world, turn]
        if not step.remaining[world]:
            distance = moves = 0
        elif distance <= _HEEDS_CLAIMS_WITHIN:
            position = step.positions[world, turn : turn + 1]
            distance, moves = nearest_wanted(search, position, unclaimed)
        out[-2], out[-1] = squash(distance, 4), squash(step.remaining[world], 2)
        own_moves = step.own_moves[world, turn]
        useful = (moves | own_moves | step.approach[world, turn]) or ALL_MOVES
        for move in range(4):
            target = destination(search.neighbours, cell, move)
            about = out[_PER_MOVE + 6 * move :]
            about[0] = ON * unclaimed[target]
            about[1] = ON * open_neighbours(unclaimed, target, search.neighbours) // 4
            if unclaimed[target]:
                about[2] = ON * (pieces_gained(unclaimed, target, offsets) + 1) // 4
            about[3] = ON * (moves >> move & 1)
            about[4] = ON * (own_moves >> move & 1)
            about[5] = ON * (step.approach[world, turn] >> move & 1)
            if guide:
                mask[world, move] = useful >> move & 1
