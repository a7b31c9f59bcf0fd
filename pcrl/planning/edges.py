"""Adds a lane along each wall where the grid's own lanes leave a strip uncovered.

Cells that lie too near the wall are shifted towards the lane beside them, a straight run at a time.
"""

from itertools import product

import numpy as np

from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice

_SHIFTS = np.arange(1, 13) / 16  # in pitches; a strip under a quarter of the tool is left
_SHORTEST_RUN = 2  # in cells
_PASSES = 2  # the second takes what is left of runs that overlapped a better one


def add_edge_lanes(lattice: Lattice, space: Space) -> None:
    """Adds to `lattice.shifted`, and leaves the cells in it where they are."""
    for _, axis in product(range(_PASSES), range(2)):
        points = lattice.points()
        floor = space.is_clear(points)
        runs = [run for side in (-1, 1) for run in _runs(lattice, space, points, floor, axis, side)]
        for _gain, places, shifted in sorted(runs, key=lambda run: -run[0]):
            if not floor[*places.T[::-1]].any():
                floor[*places.T[::-1]] = True
                lattice.shifted |= zip(map(tuple, places.tolist()), shifted, strict=True)


def _runs(
    lattice: Lattice, space: Space, points: np.ndarray, floor: np.ndarray, axis: int, side: int
) -> list[tuple[float, np.ndarray, np.ndarray]]:
    """Runs along x or y with a lane on one side: the area gained, their places and their points."""
    along, towards = np.eye(2, dtype=int)[axis], side * np.eye(2, dtype=int)[1 - axis]
    is_lane = floor.copy()
    for x, y in lattice.shifted:
        is_lane[y, x] = False
    places = np.argwhere(is_lane)[:, ::-1] - towards
    places = places[((places >= 0) & (places < floor.shape[::-1])).all(1)]
    places = places[~floor[*places.T[::-1]]]
    places = places[np.lexsort((places[:, axis], places[:, 1 - axis]))]
    follows = (np.diff(places, axis=0) == along).all(1)
    own, lane = points[*places.T[::-1]], points[*(places + towards).T[::-1]]
    runs = []
    for shift in _SHIFTS:
        shifted = own + shift * (lane - own)
        fits = space.is_clear(shifted, lane)
        goes_on = follows & fits[:-1] & fits[1:] & space.is_clear(shifted[:-1], shifted[1:])
        ends = np.flatnonzero(np.diff(goes_on, prepend=False, append=False)).reshape(-1, 2)
        for first, last in ends[ends[:, 1] + 1 - ends[:, 0] >= _SHORTEST_RUN]:
            run = slice(first, last + 1)
            runs.append(((last + 1 - first) * (1 - shift), places[run], shifted[run]))
    return runs
