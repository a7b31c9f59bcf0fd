"""How far a driven segment stays from pixels, taken as full squares, and from discs."""

from collections.abc import Callable
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from pcrl.verifying.geometry import (
    Frame,
    batches,
    coordinates,
    flags_at,
    point_to_segment,
    square_to_segment,
    true_points,
)


class Shapes:
    """Equal shapes, each holding its centre and lying within `extent` of it."""

    def __init__(
        self, centres: np.ndarray, extent: float, distance: Callable[..., np.ndarray]
    ) -> None:
        self.centres, self._extent, self._distance = centres, extent, distance
        self._tree = KDTree(coordinates(centres), balanced_tree=False)

    def distances(self, starts: np.ndarray, ends: np.ndarray, cap: float) -> np.ndarray:
        """From each segment to the nearest shape, or `cap` if that is less."""
        least = np.full(len(starts), cap)
        middles = coordinates((starts + ends) / 2)
        slack = abs(ends - starts) / 2 + self._extent + 1e-9
        nearest, _ = self._tree.query(middles, distance_upper_bound=cap + slack.max(initial=0))
        near = np.flatnonzero(nearest <= cap + slack)
        # No shape whose centre is farther than this from the middle can be the nearest.
        reach = np.minimum(nearest, cap) + slack
        counts = self._tree.query_ball_point(middles[near], reach[near], return_length=True)
        for batch in batches(counts):
            some = near[batch]
            found = self._tree.query_ball_point(middles[some], reach[some], return_sorted=False)
            centres = self.centres[np.fromiter(chain.from_iterable(found), np.intp)]
            segment = np.repeat(some, counts[batch])
            np.minimum.at(least, segment, self._distance(centres, starts[segment], ends[segment]))
        return least


class Pixels:
    def __init__(self, solid: np.ndarray, frame: Frame, solid_outside: bool) -> None:
        self.solid, self.frame, self._solid_outside = solid, frame, solid_outside
        # A segment that begins in the open meets a pixel on the rim before any other.
        wide = np.pad(solid, 2, constant_values=solid_outside)
        buried = wide[:-2, 1:-1] & wide[2:, 1:-1] & wide[1:-1, :-2] & wide[1:-1, 2:]
        rim = true_points(wide[1:-1, 1:-1] & ~buried) - (1 + 1j)
        self.rim = Shapes(rim, 0.5**0.5, square_to_segment)

    def hold(self, points: np.ndarray) -> np.ndarray:
        return flags_at(self.solid, self.frame.from_map(points), self._solid_outside)

    def clearance(self, starts: np.ndarray, ends: np.ndarray, cap: float) -> np.ndarray:
        """In metres, and at most `cap`."""
        clear, scale = ~self.hold(starts), self.frame.spacing
        starts, ends = self.frame.from_map(starts[clear]), self.frame.from_map(ends[clear])
        metres = np.zeros(len(clear))
        metres[clear] = self.rim.distances(starts, ends, cap / scale) * scale
        return metres


class Discs:
    def __init__(self, centres: np.ndarray, radius: float) -> None:
        self.centres, self.radius = centres, radius
        self._shapes = Shapes(centres, 0, point_to_segment)

    def clearance(self, starts: np.ndarray, ends: np.ndarray, cap: float) -> np.ndarray:
        """In metres, and at most `cap`."""
        return (self._shapes.distances(starts, ends, cap + self.radius) - self.radius).clip(0)
