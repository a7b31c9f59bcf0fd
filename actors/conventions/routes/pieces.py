"""Routes laid out for local search: cut into pieces with fixed ends, each with room to grow.

A piece lies in consecutive slots: the cell before it, a fixed first cell, the cells that may move,
a fixed last cell, and the cell after it. Short pieces keep an edit cheap however long a route is,
and threads can edit different pieces at once.
"""

from typing import NamedTuple

import numpy as np

from actors.conventions.routes.distances import Ruler, cost
from actors.envs.graph import NONE, Job, Routes, inlined, kernel

LONGEST_PIECE = 1024

# The turn between two legs, in eighths of a circle, by each one's (1 + sign x) * 3 + 1 + sign y.
_COMPASS = np.array([5, 4, 3, 6, NONE, 2, 7, 0, 1])
_BENDS = 4 - abs(abs(_COMPASS[:, None] - _COMPASS) - 4)
_BENDS[4, :] = _BENDS[:, 4] = 0


class Pieces(NamedTuple):
    cells: np.ndarray  # [slot]
    clock: np.ndarray  # [slot] the cost from the piece's first cell: steps, unless there are tolls
    slot_of: np.ndarray  # [cell], or NONE for a cell that may not move
    piece_of: np.ndarray  # [cell]
    first: np.ndarray  # [piece] the slot of its fixed first cell
    last: np.ndarray  # [piece] the slot of its fixed last cell
    limit: np.ndarray  # [piece] the farthest that `last` may go
    robot: np.ndarray  # [piece]

    def lengths(self) -> np.ndarray:
        """[robot] steps."""
        return np.bincount(self.robot, self.clock[self.last])

    def routes(self) -> Routes:
        """A piece's last cell is the next one's first. That of a robot's last piece is its home."""
        goes_on = np.append(self.robot[1:] == self.robot[:-1], False)
        counts = self.last - self.first - 1 + goes_on
        slots = np.repeat(self.first + 1 - (counts.cumsum() - counts), counts)
        cells = self.cells[slots + np.arange(len(slots))]
        return Routes(cells, np.bincount(self.robot, counts).astype(np.int64))


def cut(
    job: Job, ruler: Ruler, routes: Routes, rng: np.random.Generator, longest: int = LONGEST_PIECE
) -> Pieces:
    """The cuts fall elsewhere each time, so that every cell gets to move."""
    legs, robots = routes.counts + 1, np.arange(len(routes.counts))
    skipped = np.where(legs > longest, rng.integers(longest, size=len(legs)), 0)
    counts = -(-(legs + skipped) // longest)
    robot = np.repeat(robots, counts)
    number = np.arange(len(robot)) - (counts.cumsum() - counts)[robot]
    begins = (number * longest - skipped[robot]).clip(min=0)
    sizes = np.minimum((number + 1) * longest - skipped[robot], legs[robot]) - begins

    # Each route in turn, as NONE, start, cells, home, NONE.
    offsets = (legs + 3).cumsum() - (legs + 3)
    whole = np.full(offsets[-1] + legs[-1] + 3, NONE, np.int32)
    whole[np.arange(len(routes.cells)) + np.repeat(4 * robots + 2, routes.counts)] = routes.cells
    whole[offsets + 1], whole[offsets + legs + 1] = job.starts, job.homes

    room = 2 * sizes + 2 * int(sizes.mean()) + 16
    first = (room.cumsum() - room + 1).astype(np.int32)
    cells, clock = np.zeros((2, room.sum()), np.int32)
    slot_of, piece_of = np.full((2, len(job.wanted)), NONE, np.int32)
    last, limit, robot = np.array([first + sizes, first + room - 3, robot], np.int32)
    pieces = Pieces(cells, clock, slot_of, piece_of, first, last, limit, robot)
    _lay_out(pieces, whole, offsets[robot] + 1 + begins)
    set_clocks(pieces, ruler)
    return pieces


@kernel
def _lay_out(pieces: Pieces, whole: np.ndarray, sources: np.ndarray) -> None:
    for piece in range(len(sources)):
        first, last = pieces.first[piece], pieces.last[piece]
        for slot in range(first - 1, last + 2):
            pieces.cells[slot] = whole[sources[piece] + slot - first]
        for slot in range(first + 1, last):
            pieces.slot_of[pieces.cells[slot]] = slot
            pieces.piece_of[pieces.cells[slot]] = piece


@kernel
def set_clocks(pieces: Pieces, ruler: Ruler) -> None:
    for piece in range(len(pieces.first)):
        for slot in range(pieces.first[piece] + 1, pieces.last[piece] + 1):
            leg = cost(ruler, pieces.cells[slot - 1], pieces.cells[slot])
            pieces.clock[slot] = pieces.clock[slot - 1] + leg


@kernel
def replace(
    pieces: Pieces, ruler: Ruler, piece: int, low: int, high: int, new: np.ndarray, count: int
) -> int:
    """Put `count` cells of `new` between the slots `low` and `high`. Returns the work, in slots."""
    cells, clock, last = pieces.cells, pieces.clock, pieces.last[piece]
    shift, old_time = low + 1 + count - high, clock[high]
    if shift:
        for moved in range(last + 2 - high):
            slot = last + 1 - moved if shift > 0 else high + moved
            cells[slot + shift], clock[slot + shift] = cells[slot], clock[slot]
            if slot < last:
                pieces.slot_of[cells[slot + shift]] = slot + shift
        pieces.last[piece] = last + shift
    for slot in range(low + 1, high + shift + 1):
        if slot < high + shift:
            cell = cells[slot] = new[slot - low - 1]
            pieces.slot_of[cell], pieces.piece_of[cell] = slot, piece
        clock[slot] = clock[slot - 1] + cost(ruler, cells[slot - 1], cells[slot])
    delay = clock[high + shift] - old_time
    if delay:
        for slot in range(high + shift + 1, last + shift + 1):
            clock[slot] += delay
    return 4 * count + (last - high) * (shift != 0)


@inlined
def _bearing(places: np.ndarray, cell: int, other: int) -> int:
    across, down = places[other, 0] - places[cell, 0], places[other, 1] - places[cell, 1]
    return 3 * (min(max(across, -1), 1) + 1) + min(max(down, -1), 1) + 1


@inlined
def bend(places: np.ndarray, before: int, cell: int, after: int) -> int:
    """The turn at a cell, in eighths of a circle. For longer legs it is an estimate."""
    if min(before, cell, after) == NONE:
        return 0
    return _BENDS[_bearing(places, before, cell), _bearing(places, cell, after)]


@kernel
def total_bend(pieces: Pieces, places: np.ndarray) -> int:
    total, cells = 0, pieces.cells
    for piece in range(len(pieces.first)):
        for slot in range(pieces.first[piece], pieces.last[piece]):
            total += bend(places, cells[slot - 1], cells[slot], cells[slot + 1])
    return total
