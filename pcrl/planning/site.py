"""The floor of a plan as cells: a grid map's own, or those of a lattice on a metric map."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from actors.envs.graph import MAX_CELLS, NONE, Graph, graph_of
from actors.envs.nearness import Nearness, nearness_of
from common.errors import InputError
from common.maps import MAX_SIDE, parse_map
from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice, Place
from pcrl.planning.nearness import metric_nearness
from pcrl.planning.occupancy import Raster, raster_of
from pcrl.planning.sources import Source


@dataclass
class Maps:
    """A floor's map and its keep-out mask."""

    source: Source
    keepout_source: Source | None
    grey_is_free: bool
    raster: Raster = field(init=False)
    keepout: Raster | None = field(init=False)
    to_cover: np.ndarray = field(init=False)  # [row, column] of the raster
    marks: np.ndarray = field(init=False)  # [robot, (x, y)]: a task file's starts

    def __post_init__(self) -> None:
        source, mask = self.source, self.keepout_source
        if source.image is None:
            grid = parse_map(source.text or "", source.name)
            self.raster, self.to_cover = Raster(~grid.walls, grid.walls), grid.to_cover
            self.marks = grid.starts[:, ::-1]
        else:
            self.raster = raster_of(source, self.grey_is_free)
            self.to_cover, self.marks = self.raster.free, np.zeros((0, 2), int)
        self.keepout = raster_of(mask, self.grey_is_free) if mask else None
        if not self.raster.free.any():
            raise InputError(f"{source.name}: no pixel is free floor")
        if source.is_metric:
            if mask and self.keepout and not self.keepout.may_overlap(self.raster):
                raise InputError(f"{mask.name}: by its origin, the mask lies wholly off the map")
            return
        if max(self.to_cover.shape) > MAX_SIDE:
            raise InputError(f"{source.name}: over {MAX_SIDE} cells a side; give --resolution")
        if mask and self.keepout and self.keepout.free.shape != self.to_cover.shape:
            raise InputError(f"{mask.name}: on a grid map, the mask needs one pixel for each cell")


@dataclass
class Site:
    maps: Maps
    graph: Graph
    to_cover: np.ndarray  # [cell] bool
    blocked: list[Place]
    lattice: Lattice | None = None  # these two on a metric map
    space: Space | None = None

    @cached_property
    def points(self) -> np.ndarray:
        """[cell, (x, y)] in the user's units: metres, or else columns and rows."""
        return self._at(self.graph.places) if self.lattice else self.graph.places

    @property
    def radius(self) -> float:
        """In the user's units."""
        return self.space.radius if self.space else 0.5

    def in_pixels(self, places: np.ndarray) -> np.ndarray:
        """Where cells [cell, (x, y)] lie on the map's image."""
        return self.maps.raster.to_pixels(self._at(places)) if self.lattice else places + 0.5

    @cached_property
    def _lattice_points(self) -> np.ndarray:
        assert self.lattice
        return self.lattice.points()

    def _at(self, places: np.ndarray) -> np.ndarray:
        return self._lattice_points[places[:, 1], places[:, 0]]

    def nearness(self, *teams: np.ndarray) -> Nearness:
        """`teams` are sets of cells in which robots stand at one time."""
        if self.lattice is None or self.space is None:
            return nearness_of(len(self.points))
        return metric_nearness(self.graph, self.points, self.lattice, self.space.radius, teams)

    def cell_at(self, point: tuple[float, float], subject: str) -> int:
        """The cell that the user means. `subject` begins an error."""
        where = f"{subject} {point[0]:.10g},{point[1]:.10g}"
        if self.lattice:
            apart = np.linalg.norm(self.points - point, axis=1)
            if apart.min() > self.lattice.pitch:
                raise InputError(f"{where}: no robot could stand there")
            return int(apart.argmin())
        rows, columns = self.maps.to_cover.shape
        if point[0] % 1 or point[1] % 1:
            raise InputError(f"{where}: this map has no scale, so give a whole column and row")
        if not (0 <= point[0] < columns and 0 <= point[1] < rows):
            raise InputError(f"{where} is outside the map of {columns} by {rows} cells")
        if (cell := int(self.graph.cells_at(np.array(point)))) == NONE:
            raise InputError(f"{where} is in a wall, or kept out")
        return cell


def grid_site(maps: Maps, blocked: list[Place]) -> Site:
    floor = maps.raster.free & ~maps.keepout.occupied if maps.keepout else maps.raster.free.copy()
    for x, y in blocked:
        floor[y, x] = False
    _check_size(floor, maps, "every cell is kept out")
    return Site(maps, graph_of(floor), maps.to_cover[floor], blocked)


def metric_site(maps: Maps, space: Space, lattice: Lattice, blocked: list[Place]) -> Site:
    points, size = lattice.points(), max(space.radius, lattice.pitch / 2)
    space.discs = [(points[y, x], size) for x, y in blocked]
    floor, down, right = lattice.openings(space)
    _check_size(floor, maps, f"no cell has room for a robot of radius {space.radius:g} m")
    graph = graph_of(floor, down, right)
    return Site(maps, graph, np.ones(len(graph.places), bool), blocked, lattice, space)


def _check_size(floor: np.ndarray, maps: Maps, if_empty: str) -> None:
    cells = np.count_nonzero(floor)
    if not 0 < cells <= MAX_CELLS:
        cause = f"{cells:,} cells are over the limit of {MAX_CELLS:,}" if cells else if_empty
        raise InputError(f"{maps.source.name}: {cause}")
