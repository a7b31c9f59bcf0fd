"""Opens doors and aisles that a robot fits, but that lie between two lines of the grid.

The cells of one line are shifted sideways, to the middle of such a passage.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from actors.envs.graph import NONE
from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice

_SHIFTS = np.delete(np.arange(-8, 9), 8) / 16  # in pitches
_SHORTEST_DEAD_END = 2  # in cells; a shallower niche is not worth the kink in a lane
_AHEAD = np.array([0, 1])
_BESIDE = np.array([[-1, 0], [1, 0]])
_AROUND = np.array([*_BESIDE, [0, -1], [0, 1]])
_PASSES = 2  # a passage may lead off one that has just been opened

Stretch = tuple[int, int, int]  # a line, and the first and last index along it


def open_passages(lattice: Lattice, space: Space) -> None:
    """Adds to `lattice.shifted`, and leaves the cells in it where they are."""
    for _, is_down in product(range(_PASSES), (False, True)):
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
        points, regions = lattice.points(), lattice.regions(space)
        is_shifted = np.zeros(regions.shape, bool)
        for x, y in lattice.shifted:
            is_shifted[y, x] = True
        if is_down:
            points, is_shifted, regions = points.swapaxes(0, 1), is_shifted.T, regions.T
        is_open = space.is_clear(points[:, :-1], points[:, 1:])
        self.points = np.pad(points, [(1, 1), (1, 1), (0, 0)], mode="edge")
        self.is_shifted = np.pad(is_shifted, 1)
        self._regions = np.pad(regions, 1, constant_values=NONE)  # NONE where no robot fits
        self._is_shut = np.pad(~is_open, [(1, 1), (1, 2)])  # the way to the next cell
        self._joined = DisjointSet(range(regions.max() + 1))
        self._space, self._sideways = space, lattice.axes[0 if is_down else 1]

    def passages(self) -> dict[Stretch, list[float]]:
        """The stretches that lead from floor where the line does not, and at which shifts."""
        cells = np.argwhere(self._is_shut)
        here, ahead = self.points[*cells.T], self.points[*(cells + _AHEAD).T]
        found = defaultdict(list)
        for shift in _SHIFTS:
            by = shift * self._sideways
            for stretch in self._stretches(cells[self._space.is_clear(here + by, ahead + by)], by):
                found[stretch].append(shift)
        return found

    def _stretches(self, cells: np.ndarray, by: np.ndarray) -> Iterator[Stretch]:
        """Joins the ways from these cells to the next, from one landing to another."""
        here, ahead = self._landings(cells, by), self._landings(cells + _AHEAD, by)
        begins = (here != NONE) | (np.diff(cells, axis=0, prepend=NONE) != _AHEAD).any(1)
        lines, firsts = cells[begins].T
        lasts = cells[np.roll(begins, -1), 1] + 1
        worth_it = _is_worth_it(here[begins], ahead[np.roll(begins, -1)], lasts - firsts)
        return zip(lines[worth_it], firsts[worth_it], lasts[worth_it], strict=True)

    def _landings(self, cells: np.ndarray, by: np.ndarray) -> np.ndarray:
        """[cell]: its region; or for new floor, that which it opens on sideways; or NONE."""
        own = self._regions[*cells.T]
        beside = self._regions_reached(cells, self.points[*cells.T] + by, _BESIDE)
        return np.where(own == NONE, beside.max(1), own)

    def _regions_reached(
        self, cells: np.ndarray, points: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        """[cell, step]: that neighbour's region, if the way from the point is open, or NONE."""
        others = tuple(np.moveaxis(cells[:, None] + steps, -1, 0))
        is_open = self._space.is_clear(points[:, None], self.points[others])
        return np.where(is_open, self._regions[others], NONE)

    def open(self, stretch: Stretch, shift: float, with_ends: bool) -> bool:
        """Shift the stretch, if that opens it and shuts nothing. `with_ends` keeps it straight."""
        line, first, last = stretch
        cells = np.stack([np.full(last + 1 - first, line), np.arange(first, last + 1)], 1)
        along, by = np.s_[line, first : last + 1], shift * self._sideways
        landings = self._landings(cells, by)
        ends = np.array([NONE if end == NONE else self._joined[end] for end in landings[[0, -1]]])
        if (landings[1:-1] != NONE).any() or not _is_worth_it(ends[0], ends[1], last - first):
            return True  # another stretch has opened this passage
        was_floor, old = self._regions[along] != NONE, self.points[along].copy()
        moves = ~self.is_shifted[along] & (with_ends | ~was_floor)
        new = old + moves[:, None] * by
        if not self._space.is_clear(new[:-1], new[1:]).all():
            return False
        before = self._regions_reached(cells, old, _AROUND)
        self.points[along] = new
        if (self._regions_reached(cells, new, _AROUND) != before)[
            was_floor[:, None] & (before != NONE)
        ].any():
            self.points[along] = old
            return False
        self._regions[along] = np.where(was_floor, self._regions[along], ends.max())
        self.is_shifted[along] |= moves
        if ends.min() != NONE:
            self._joined.merge(*ends)
        return True


def _is_worth_it(one: np.ndarray, other: np.ndarray, moves: np.ndarray | int) -> np.ndarray:
    """For stretches from one region to another, where NONE is a dead end."""
    is_dead_end = np.minimum(one, other) == NONE
    # A single move within one region would only graze the wall beside a lane.
    is_through = ~is_dead_end & ((one != other) | (moves > 1))
    return is_through | (is_dead_end & (one != other) & (moves >= _SHORTEST_DEAD_END))
