"""The grid of cells on a metric map, turned and offset to fit the walls."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actors.envs.graph import MAX_CELLS, NONE, graph_of
from common.errors import InputError
from pcrl.planning.clearance import Space
from pcrl.planning.occupancy import Raster, rotation

_MOST_OFFSETS = 32
_CELLS_TRIED = 20_000_000  # over all offsets, which bounds the time on a large map
_WALL_SAMPLES = 8000

Place = tuple[int, int]  # a cell's (x, y)


@dataclass
class Lattice:
    origin: np.ndarray  # the point of cell (0, 0), at the top left
    yaw: float
    pitch: float
    columns: int
    rows: int
    shifted: dict[Place, np.ndarray] = field(default_factory=dict)  # cells with another point

    @property
    def axes(self) -> np.ndarray:
        """The metres [2, 2] to the next column, and to the next row."""
        return np.diag([self.pitch, -self.pitch]) @ rotation(self.yaw)

    def holds(self, place: Place) -> bool:
        return 0 <= place[0] < self.columns and 0 <= place[1] < self.rows

    def point(self, place: Place) -> np.ndarray:
        return self.shifted.get(place, self.origin + np.array(place) @ self.axes)

    def to_grid(self, points: np.ndarray) -> np.ndarray:
        """Metres [..., 2] to columns and rows, not rounded."""
        return (points - self.origin) @ np.linalg.inv(self.axes)

    def window(self, low: np.ndarray, high: np.ndarray) -> Lattice:
        """The part from one place up to another, where `low` becomes (0, 0)."""
        (left, top), size = low.tolist(), np.minimum(high, (self.columns, self.rows)) - low
        part = Lattice(self.origin + low @ self.axes, self.yaw, self.pitch, *size.tolist())
        moved = (((x - left, y - top), point) for (x, y), point in self.shifted.items())
        part.shifted = {place: point for place, point in moved if part.holds(place)}
        return part

    def spans(self, raster: Raster) -> bool:
        places = self.to_grid(raster.to_metres(_rim(raster)))
        return bool(((places >= -1) & (places <= (self.columns, self.rows))).all())

    def points(self) -> np.ndarray:
        """[row, column, (x, y)] in metres."""
        across, down = self.axes
        rows, columns = np.ogrid[: self.rows, : self.columns]
        points = self.origin + columns[..., None] * across + rows[..., None] * down
        for (x, y), point in self.shifted.items():
            points[y, x] = point
        return points

    def openings(self, space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[row, column]: whether a robot can stand there, go down from there, and go right."""
        points = self.points()
        floor = space.is_clear(points)
        down, right = np.zeros((2, *floor.shape), bool)
        for ways, row, column in ((down, 1, 0), (right, 0, 1)):
            here = np.s_[: self.rows - row, : self.columns - column]
            both = floor[here] & floor[row:, column:]
            ways[here][both] = space.is_clear(points[here][both], points[row:, column:][both])
        return floor, down, right

    def regions(self, space: Space) -> np.ndarray:
        """[row, column]: a number for each connected stretch of floor, or NONE."""
        floor, down, right = self.openings(space)
        regions = np.full(floor.shape, NONE, np.int32)
        regions[floor] = graph_of(floor, down, right).regions()
        return regions

    def stored(self) -> dict[str, Any]:
        shifted = [[*place, *point.tolist()] for place, point in sorted(self.shifted.items())]
        return vars(self) | {"origin": self.origin.tolist(), "shifted": shifted}


def restored_lattice(stored: dict[str, Any]) -> Lattice:
    shifted = {(int(x), int(y)): np.array(point) for x, y, *point in stored["shifted"]}
    size = stored["columns"], stored["rows"]
    return Lattice(np.array(stored["origin"]), stored["yaw"], stored["pitch"], *size, shifted)


def fit_lattice(space: Space, pitch: float) -> Lattice:
    """Along the walls, at the offset that has the most cells with room for a robot."""
    raster = space.raster
    rim = _rim(raster)
    yaw = raster.yaw + _wall_direction(rim)
    along = (raster.to_metres(rim) - raster.origin) @ rotation(-yaw)
    low, high = along.min(0), along.max(0)
    columns, rows = np.ceil((high - low) / pitch).astype(int).tolist()
    columns, rows = columns + 2, rows + 2
    if columns * rows > 4 * MAX_CELLS:
        raise InputError(
            f"a tool width of {pitch:g} m makes a grid of {columns} by {rows}, "
            f"over the limit of {4 * MAX_CELLS:,} cells"
        )

    def at(offset: np.ndarray) -> Lattice:
        corner = low - (low - offset) % pitch + (0, (rows - 1) * pitch)
        return Lattice(corner @ rotation(yaw) + raster.origin, yaw, pitch, columns, rows)

    # Steps of half pixels from a wall's clearance find the offsets at which lanes just fit.
    most = min(max(_CELLS_TRIED // (3 * columns * rows), 2), _MOST_OFFSETS)
    step = raster.resolution / 2 * 2.0 ** np.ceil(np.log2(2 * pitch / raster.resolution / most))
    tried = np.arange(0, pitch - step / 1000, step)
    offset = low - raster.resolution / 2 + space.radius
    for axis in np.eye(2)[[0, 1, 0]]:
        counts = [np.count_nonzero(space.is_clear(at(offset + axis * by).points())) for by in tried]
        if max(counts) > MAX_CELLS:
            raise InputError(
                f"{max(counts):,} cells of {pitch:g} m are over the limit of {MAX_CELLS:,}"
            )
        offset = offset + axis * tried[_amid_the_best(np.array(counts))]
    return at(offset)


def _amid_the_best(counts: np.ndarray) -> int:
    """Around a circle, the best index farthest from any worse one: it keeps off both walls."""
    worse = np.flatnonzero(counts < counts.max())
    apart = abs(np.arange(len(counts))[:, None] - worse)
    return int(np.minimum(apart, len(counts) - apart).min(1, initial=len(counts)).argmax())


def _rim(raster: Raster) -> np.ndarray:
    """The middles [pixel, (column, row)] of free pixels that touch others."""
    free = np.pad(raster.free, 1)
    inner = free[:-2, 1:-1] & free[2:, 1:-1] & free[1:-1, :-2] & free[1:-1, 2:]
    return np.argwhere(raster.free & ~inner)[:, ::-1] + 0.5


def _wall_direction(rim: np.ndarray) -> float:
    """The angle, within 45° of the image's rows, at which walls line up best along both axes."""
    rng = np.random.default_rng(0)
    points = rng.permutation(rim)[:_WALL_SAMPLES] * (1, -1)
    points += rng.uniform(-0.5, 0.5, points.shape)  # or the pixel grid itself would line up

    def sharpness(degrees: float) -> int:
        along = points @ rotation(-np.radians(degrees))
        bins = (2 * (along - along.min(0))).astype(int).T
        return sum(int((np.convolve(np.bincount(axis), [1, 2, 1]) ** 2).sum()) for axis in bins)

    rough = max(np.arange(-45, 45, 0.5), key=sharpness)
    best = max(rough + np.arange(-0.5, 0.5, 0.02), key=sharpness)
    drift = abs(np.radians(best)) * np.ptp(rim, axis=0).max()  # in pixels, across the map
    return 0.0 if drift < 2 or sharpness(0) > 0.97 * sharpness(best) else float(np.radians(best))
