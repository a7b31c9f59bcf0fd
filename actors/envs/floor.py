"""A coverage task laid out for kernels: one flat grid, inside a border of walls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from actors.envs.graph import NONE
from common.env_config import EnvConfig
from common.errors import InputError
from common.maps import FloorMap, load_map

# Wide enough that a robot's crop never leaves the grid.
BORDER = 3

MOVES = ("up", "left", "down", "right")
LEFT = MOVES.index("left")


@dataclass(frozen=True)
class Floor:
    shape: tuple[int, int]  # of the map, without the border
    walls: np.ndarray  # [cell] bool
    to_cover: np.ndarray  # [cell] uint8
    offsets: np.ndarray  # [move] from a cell to its neighbour
    starts: np.ndarray  # a cell per robot, or else the cells that random starts are drawn from
    random_starts: bool
    robots: int
    time_limit: int
    unreachable_cells: int
    goes_by_id: bool

    @cached_property
    def neighbours(self) -> np.ndarray:
        """[cell, move], or NONE into and out of a wall."""
        neighbours = np.full((len(self.walls), len(MOVES)), NONE, np.int32)
        cells = np.flatnonzero(~self.walls)
        for move, offset in enumerate(self.offsets):
            neighbours[cells, move] = np.where(self.walls[cells + offset], NONE, cells + offset)
        return neighbours

    def priority_order(self, positions: np.ndarray) -> np.ndarray:
        """Robot ids [world, turn]."""
        return position_order(np.zeros_like(positions) if self.goes_by_id else positions)

    def unflatten(self, cells: np.ndarray) -> np.ndarray:
        """[..., cell] to [..., row, column] of the map."""
        grid = cells.reshape(*cells.shape[:-1], -1, self.shape[1] + 2 * BORDER)
        return grid[..., BORDER:-BORDER, BORDER:-BORDER]

    def rows_and_columns(self, positions: np.ndarray) -> np.ndarray:
        return np.stack(np.divmod(positions, self.shape[1] + 2 * BORDER), -1) - BORDER


def position_order(positions: np.ndarray) -> np.ndarray:
    """Robot ids [world, turn]: top row first, then left to right, then by id."""
    return positions.argsort(axis=1, kind="stable").astype(np.int16)


def build_floor(config: EnvConfig) -> Floor:
    floor_map = load_map(config.map)
    robots = config.robots or len(floor_map.starts)
    if not robots:
        raise InputError("the map marks no robot: give --env.robots")
    stride = floor_map.walls.shape[1] + 2 * BORDER
    random_starts = not len(floor_map.starts)
    if random_starts:
        reachable = _largest_region(floor_map)
        starts = np.flatnonzero(np.pad(reachable, BORDER))
        cells = np.count_nonzero(floor_map.to_cover & reachable)
        if robots >= cells:
            raise InputError(f"env.robots: {robots} robots could stand on all {cells} cells")
    else:
        marks = floor_map.starts[np.arange(robots) % len(floor_map.starts)]
        reachable = _reachable_from(floor_map, marks)
        starts = (marks + BORDER) @ (stride, 1)
    area = int(np.count_nonzero(reachable))
    return Floor(
        shape=floor_map.walls.shape,
        walls=np.pad(floor_map.walls, BORDER, constant_values=True).ravel(),
        to_cover=np.pad(floor_map.to_cover & reachable, BORDER).astype(np.uint8).ravel(),
        offsets=np.array([-stride, -1, stride, 1]),
        starts=starts,
        random_starts=random_starts,
        robots=robots,
        time_limit=config.time_limit or (200 if area <= 100 else 5 * area),
        unreachable_cells=int(np.count_nonzero(floor_map.to_cover & ~reachable)),
        goes_by_id=config.priority == "id",
    )


def _regions(floor_map: FloorMap) -> np.ndarray:
    """A number for each connected stretch of floor, and 0 for walls."""
    if not floor_map.walls.any():
        return np.ones(floor_map.walls.shape, np.int32)

    from scipy import ndimage  # slow to import, and the built-in tasks have no walls

    return ndimage.label(~floor_map.walls)[0]


def _largest_region(floor_map: FloorMap) -> np.ndarray:
    regions = _regions(floor_map)
    return regions == np.bincount(regions[floor_map.to_cover]).argmax()


def _reachable_from(floor_map: FloorMap, starts: np.ndarray) -> np.ndarray:
    regions = _regions(floor_map)
    reachable = np.isin(regions, regions[tuple(starts.T)])
    if len(cut_off := np.argwhere(floor_map.to_cover & ~reachable)):
        row, column = cut_off[0] + 1
        raise InputError(f"env.map: row {row}, column {column}: no robot can reach this cell")
    return reachable
