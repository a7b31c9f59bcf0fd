"""A floor for a fleet whose robots keep apart: cells, which are near which, and the starts."""

from dataclasses import dataclass

import numpy as np

from actors.envs.floor import build_floor
from actors.envs.graph import MAX_CELLS, Graph, Routes, graph_of
from actors.envs.nearness import Nearness, docked, nearness_of
from common.env_config import EnvConfig
from common.errors import InputError

TRAINING_HASTE = 6  # training needs many episodes more than it needs the best routes


@dataclass(eq=False)
class Ground:
    graph: Graph
    nearness: Nearness
    to_cover: np.ndarray  # [cell] bool
    robots: int
    starts: np.ndarray | None = None  # [robot] cells; if None, each episode draws its own
    unreachable_cells: int = 0  # that `to_cover` leaves out
    routes: Routes | None = None  # from these starts, once they are known
    is_generated: bool = False
    haste: int = 1  # divides the effort that goes into the routes

    def deal_starts(self, rng: np.random.Generator) -> np.ndarray:
        """Unless they are fixed: at random in the largest region, and clear of each other."""
        if self.starts is not None:
            return self.starts
        regions = self.graph.regions()
        is_free = regions == np.bincount(regions, self.to_cover).argmax()
        starts: list[int] = []
        for cell in rng.permutation(np.flatnonzero(is_free)):
            if is_free[cell]:
                starts.append(cell)
                is_free[self.nearness.around(cell[None])] = False
            if len(starts) == self.robots:
                return np.array(starts, np.int32)
        raise InputError(f"the floor has no room for {self.robots} robots")


def grid_ground(is_floor: np.ndarray, to_cover: np.ndarray, robots: int) -> Ground:
    """From two planes [row, column]. A robot fills one cell."""
    if (cells := int(np.count_nonzero(is_floor))) > MAX_CELLS:
        raise InputError(f"routes take up to {MAX_CELLS:,} floor cells")
    return Ground(graph_of(is_floor), nearness_of(cells), to_cover[is_floor], robots)


def ground_of(config: EnvConfig) -> Ground:
    """Of a map that coverage can play too. Robots that share a mark start around it."""
    floor = build_floor(config)
    planes = floor.unflatten(~floor.walls), floor.unflatten(floor.to_cover).astype(bool)
    ground = grid_ground(*planes, floor.robots)
    ground.unreachable_cells = floor.unreachable_cells
    if not floor.random_starts:
        marks = ground.graph.cells_at(floor.rows_and_columns(floor.starts)[:, ::-1])
        ground.starts = docked(ground.graph, ground.nearness, marks)
    return ground
