"""The floor under a plan's cells. A cell is one number here: row * columns + column."""

from functools import cached_property

import numpy as np

from common.errors import InputError
from pcrl.verifying.faults import counted, first_few, in_metres
from pcrl.verifying.geometry import BATCH, TOLERANCE, Frame, coordinates
from pcrl.verifying.obstacles import Discs, Pixels
from pcrl.verifying.schema import Grid, Plan
from pcrl.verifying.sources import Raster, decode

MOST_CELLS = 2**22
MOST_SHIFT = 2  # whole cells, along either axis of the grid


class Floor:
    """A layout has a flag for each cell at [2 * row, 2 * column], and between two for the move."""

    rows: int
    columns: int
    gap: float  # two robots touch when their centres are nearer than this
    pitch = 1.0
    shifted = np.empty(0, np.intp)

    def holds(self, pairs: np.ndarray) -> np.ndarray:
        return np.asarray(((pairs >= 0) & (pairs < (self.columns, self.rows))).all(axis=-1))

    def cells(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[..., 1] * self.columns + pairs[..., 0]

    def lattice(self, cells: np.ndarray) -> np.ndarray:
        return cells % self.columns + 1j * (cells // self.columns)

    def points(self, cells: np.ndarray) -> np.ndarray:
        return self.lattice(cells)

    def name(self, cell: int | np.integer) -> str:
        return f"({cell % self.columns}, {cell // self.columns})"

    def _cells_inside(self, pairs: list[tuple[int, int]]) -> np.ndarray:
        array = np.array(pairs, np.intp).reshape(-1, 2)
        return self.cells(array[self.holds(array)])


class GridFloor(Floor):
    # Robots that share a cell or swap come within 0 cells of each other; others stay 0.7 apart.
    gap = 0.5

    def __init__(self, plan: Plan, raster: Raster, mask: Raster | None) -> None:
        self.rows, self.columns = raster.free.shape
        if raster.free.size > MOST_CELLS:
            raise InputError(f"map: more than {MOST_CELLS:,} cells")
        if mask and mask.free.shape != raster.free.shape:
            raise InputError("keepout: its size is not the map's")
        self.free = raster.free & ~mask.occupied if mask else raster.free.copy()
        self.free.flat[self._cells_inside(plan.blocked)] = False
        self.to_cover = raster.to_cover & self.free

    def layout(self) -> np.ndarray:
        layout = np.zeros((2 * self.rows - 1, 2 * self.columns - 1), bool)
        layout[::2, ::2] = self.free
        layout[1::2, ::2] = self.free[:-1] & self.free[1:]
        layout[::2, 1::2] = self.free[:, :-1] & self.free[:, 1:]
        return layout

    @cached_property
    def walls(self) -> Pixels:
        return Pixels(~self.free, Frame(0, 1), solid_outside=True)


class MetricFloor(Floor):
    def __init__(
        self, plan: Plan, grid: Grid, raster: Raster, frame: Frame, mask: Raster | None
    ) -> None:
        self.rows, self.columns = grid.rows, grid.columns
        self.radius, self.pitch = grid.radius, grid.pitch
        self.gap = 2 * grid.radius - TOLERANCE
        self.frame = Frame(complex(*grid.origin), complex(grid.pitch * np.exp(1j * grid.yaw)))
        self._points = self.frame.to_map(self.lattice(np.arange(self.rows * self.columns)))
        self.shifted = self._cells_inside([(x, y) for x, y, *_ in grid.shifted])
        self._points[self.shifted] = [complex(x, y) for *_, x, y in grid.shifted]

        self.walls = Pixels(~raster.free, frame, solid_outside=True)
        blocked = self.points(self._cells_inside(plan.blocked))
        self.blocked = Discs(blocked, max(grid.radius, grid.pitch / 2))
        self.obstacles: dict[str, Pixels | Discs] = {"a wall": self.walls}
        if plan.blocked:
            self.obstacles["a blocked cell"] = self.blocked
        self.keepout = None
        if mask:
            if mask.frame is None and mask.free.shape != raster.free.shape:
                raise InputError("keepout: it has no resolution, and its size is not the map's")
            self.keepout = Pixels(mask.occupied, mask.frame or frame, solid_outside=False)
            self.obstacles["a keep-out zone"] = self.keepout

    def points(self, cells: np.ndarray) -> np.ndarray:
        return self._points[cells]

    def name(self, cell: int | np.integer) -> str:
        return f"{super().name(cell)} at {in_metres(self._points[cell])}"

    def layouts(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the robot surely fits, and where it fits within the tolerance."""
        shape = (2 * self.rows - 1, 2 * self.columns - 1)
        strict, lenient = np.zeros(shape, bool), np.zeros(shape, bool)

        def measure(starts: np.ndarray, ends: np.ndarray) -> None:
            a, b, cap = self.points(starts), self.points(ends), self.radius + 2 * TOLERANCE
            least = np.min([each.clearance(a, b, cap) for each in self.obstacles.values()], axis=0)
            where = tuple(np.add(np.divmod(starts, self.columns), np.divmod(ends, self.columns)))
            strict[where] = least >= self.radius + TOLERANCE
            lenient[where] = least >= self.radius - TOLERANCE

        cells = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        parts = cells.size // BATCH + 1
        for part in np.array_split(cells.ravel(), parts):
            measure(part, part)
        fits = lenient[::2, ::2]
        across, down = cells[:, :-1][fits[:, :-1] & fits[:, 1:]], cells[:-1][fits[:-1] & fits[1:]]
        for starts, stride in ((across, 1), (down, self.columns)):
            for part in np.array_split(starts, parts):
                measure(part, part + stride)
        return strict, lenient

    def shift_faults(self) -> list[str]:
        shifts = self.frame.from_map(self.points(self.shifted)) - self.lattice(self.shifted)
        far = self.shifted[abs(coordinates(shifts)).max(axis=-1) > MOST_SHIFT + 0.5]
        most = counted(MOST_SHIFT, "cell")
        lines = (f"cell {self.name(cell)} is shifted by more than {most}" for cell in far)
        return first_few(lines, len(far), "cells shifted too far")

    def span_faults(self) -> list[str]:
        # The grid is convex, so the first and last free pixel of each row decide.
        solid = self.walls.solid
        rows = np.flatnonzero(~solid.all(axis=1))
        first, last = solid.argmin(axis=1), solid.shape[1] - 1 - solid[:, ::-1].argmin(axis=1)
        ends = self.walls.frame.to_map(np.stack([first[rows], last[rows]]) + 1j * rows).ravel()
        on_grid = coordinates(self.frame.from_map(ends))
        beyond = np.maximum(-1 - on_grid, on_grid - (self.columns, self.rows)).max(axis=-1)
        if (beyond * self.pitch > TOLERANCE).any():
            return [f"the grid stops short of the floor at {in_metres(ends[beyond.argmax()])}"]
        return []


def build_floor(plan: Plan) -> GridFloor | MetricFloor:
    raster = decode(plan.map, "map", plan.grey_is_free)
    mask = decode(plan.keepout, "keepout", plan.grey_is_free) if plan.keepout else None
    if plan.grid and raster.frame:
        return MetricFloor(plan, plan.grid, raster, raster.frame, mask)
    if plan.grid or raster.frame:
        raise InputError("grid: a plan has one if its map is in metres, and only then")
    return GridFloor(plan, raster, mask)
