"""Exact distances in the plane. A point is the complex number x + iy; arrays broadcast."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

TOLERANCE = 1e-6  # metres
BATCH = 2**19


@dataclass(frozen=True)
class Frame:
    """Places a lattice of pixels or cells, column + i * row with rows going down, on the map."""

    first: complex  # the centre of the top left one
    unit: complex  # from one column to the next

    @property
    def spacing(self) -> float:
        return abs(self.unit)

    def to_map(self, points: np.ndarray) -> np.ndarray:
        return self.first + self.unit * points.conj()

    def from_map(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.first) / self.unit).conj()


def coordinates(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def true_points(flags: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(flags)
    return columns + 1j * rows


def pixels_at(points: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The row and column that hold each point, or the nearest ones inside the shape."""
    rows = np.rint(points.imag).clip(0, shape[0] - 1).astype(np.intp)
    return rows, np.rint(points.real).clip(0, shape[1] - 1).astype(np.intp)


def flags_at(flags: np.ndarray, points: np.ndarray, outside: bool) -> np.ndarray:
    rows, columns = pixels_at(points, flags.shape)
    inside = (abs(points.imag - rows) <= 0.5) & (abs(points.real - columns) <= 0.5)
    return np.where(inside, flags[rows, columns], outside)


def batches(sizes: np.ndarray) -> Iterator[slice]:
    """Runs of items whose sizes add up to about BATCH, which bounds the memory in use."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH, prepend=-1))
    return (slice(start, end) for start, end in pairwise([*cuts, len(sizes)]))


def point_to_segment(point: np.ndarray | complex, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    way, offset = end - start, point - start
    along = (offset * way.conj()).real / np.maximum(way.real**2 + way.imag**2, 1e-200)
    return abs(offset - along.clip(0, 1) * way)


def segment_to_segment(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """From a-b to c-d. Unless they cross, the least distance is at one of the four ends."""
    ends = [(a, c, d), (b, c, d), (c, a, b), (d, a, b)]
    sides = [((point - start) * (end - start).conj()).imag for point, start, end in ends]
    # Rounding alone may put the ends of two segments in one line on either side of it.
    noise = 1e-7 * abs(b - a) * abs(d - c)
    cross = (sides[0] * sides[1] < -(noise**2)) & (sides[2] * sides[3] < -(noise**2))
    return np.where(cross, 0, np.min([point_to_segment(*each) for each in ends], axis=0))


def square_to_segment(centre: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """From an upright unit square. Unless they meet, the least is at a corner or at an end."""
    start, end = start - centre, end - centre
    distances = [point_to_segment((0.5 + 0.5j) * 1j**turn, start, end) for turn in range(4)]
    for point in (start, end):
        beyond = np.maximum(abs(coordinates(point)) - 0.5, 0)
        distances.append(np.hypot(beyond[..., 0], beyond[..., 1]))
    # They meet if neither axis, nor the segment's normal, separates them.
    middle, half = (start + end) / 2, (end - start) / 2
    wide, high = abs(half.real), abs(half.imag)
    meet = (abs(middle.real) <= wide + 0.5) & (abs(middle.imag) <= high + 0.5)
    meet &= abs((middle * half.conj()).imag) <= (wide + high) / 2
    return np.where(meet, 0, np.min(distances, axis=0))
