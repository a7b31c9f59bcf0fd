"""Opens doors and aisles that a robot fits, but that lie between two lines of the grid.

The cells of one line are shifted sideways, to the middle of such a passage.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice

_SHIFTS = np.arange(-8, 9) / 16  # in pitches
_SHORTEST_DEAD_END = 2  # in cells; a shallower niche is not worth the kink in a lane
_BESIDE = np.array([[-1, 0], [1, 0]])
_AROUND = np.array([*_BESIDE, [0, -1], [0, 1]])

Stretch = tuple[int, int, int]  # a line, and the first and last index along it


def open_passages(lattice: Lattice, space: Space) -> None:
    """Adds to `lattice.shifted`, and leaves the cells in it where they are."""
    for is_down in (False, True):
        lines = _Lines(lattice, space, is_down)
        found = lines.passages()
        for stretch in sorted(found, key=lambda one: (one[1] - one[2], -len(found[one]))):
            shifts = np.array(found[stretch])
            middle_first = shifts[abs(shifts - shifts.mean()).argsort(kind="stable")]
            any(lines.open(stretch, by, ends) for ends in (True, False) for by in middle_first)
        for line, index in np.argwhere(lines.is_shifted) - 1:
            place = (int(line), int(index)) if is_down else (int(index), int(line))
            lattice.shifted[place] = lines.points[line + 1, index + 1].copy()


class _Lines:
    """The rows or the columns of a lattice as [line, index], inside a border of wall."""

    def __init__(self, lattice: Lattice, space: Space, is_down: bool) -> None:
        points, is_shifted = lattice.points(), np.zeros((lattice.rows, lattice.columns), bool)
        for x, y in lattice.shifted:
            is_shifted[y, x] = True
        if is_down:
            points, is_shifted = points.swapaxes(0, 1), is_shifted.T
        self.points = np.pad(points, [(1, 1), (1, 1), (0, 0)], mode="edge")
        self.is_shifted = np.pad(is_shifted, 1)
        self._floor = np.pad(space.is_clear(points), 1)
        self._space, self._sideways = space, lattice.axes[0 if is_down else 1]

    def passages(self) -> dict[Stretch, list[float]]:
        """The stretches that lead from floor where the line itself does not, and at which shifts."""
        floor, points, is_clear = self._floor, self.points, self._space.is_clear
        is_shut = np.zeros_like(floor)  # the way from a cell to the next
        is_shut[1:-1, 1:-2] = ~is_clear(points[1:-1, 1:-2], points[1:-1, 2:-1])
        lines, indices = np.nonzero(is_shut)
        here, ahead = points[lines, indices], points[lines, indices + 1]
        found = defaultdict(list)
        for shift in _SHIFTS[_SHIFTS != 0]:
            by = shift * self._sideways
            opens = is_clear(here + by, ahead + by)
            for stretch in self._joined(lines[opens], indices[opens], by):
                found[stretch].append(shift)
        return found

    def _joined(self, lines: np.ndarray, indices: np.ndarray, by: np.ndarray) -> Iterator[Stretch]:
        """Joins ways that follow each other, and splits them at floor."""
        ends = [(lines, indices), (lines, indices + 1)]
        # Next to a lane, a shifted cell would only graze the wall.
        kept = ~np.logical_or(*(self._is_beside_floor(np.stack(end, 1), by) for end in ends))
        kept |= self._floor[ends[0]] & self._floor[ends[1]]
        lines, indices = lines[kept], indices[kept]
        begins = self._floor[lines, indices]
        begins |= (np.diff(lines, prepend=-1) != 0) | (np.diff(indices, prepend=-1) != 1)
        for line, first, last in zip(
            lines[begins], indices[begins], indices[np.roll(begins, -1)] + 1, strict=True
        ):
            floor_ends = int(self._floor[line, first]) + int(self._floor[line, last])
            if floor_ends == 2 or (floor_ends and last - first >= _SHORTEST_DEAD_END):
                yield line, first, last

    def _is_beside_floor(self, cells: np.ndarray, by: np.ndarray) -> np.ndarray:
        """[cell]: for new floor, whether a robot could drive to it from the line next to it."""
        ways = self._ways(cells, self.points[*cells.T] + by, _BESIDE)
        return ways.any(1) & ~self._floor[*cells.T]

    def _ways(self, cells: np.ndarray, points: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """[cell, step]: whether the way from its point to that neighbour is open."""
        others = tuple(np.moveaxis(cells[:, None] + steps, -1, 0))
        return self._floor[others] & self._space.is_clear(points[:, None], self.points[others])

    def open(self, stretch: Stretch, shift: float, with_ends: bool) -> bool:
        """Shift the stretch, if that opens it and shuts nothing. `with_ends` keeps it straight."""
        line, first, last = stretch
        cells = np.stack([np.full(last + 1 - first, line), np.arange(first, last + 1)], 1)
        along, by = np.s_[line, first : last + 1], shift * self._sideways
        moves = ~self.is_shifted[along] & (with_ends | ~self._floor[along])
        old = self.points[along].copy()
        new = old + moves[:, None] * by
        if (
            self._is_beside_floor(cells, by).any()
            or not self._space.is_clear(new[:-1], new[1:]).all()
        ):
            return False
        ways = self._ways(cells, old, _AROUND)
        self.points[along] = new
        if (ways & ~self._ways(cells, new, _AROUND))[self._floor[along]].any():
            self.points[along] = old
            return False
        self._floor[along] = True
        self.is_shifted[along] |= moves
        return True
