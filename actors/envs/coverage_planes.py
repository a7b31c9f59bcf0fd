"""Coverage's raw observation as each robot's picture of the whole map, and back."""

import numpy as np

from actors.envs.floor import BORDER, Floor
from common.errors import InputError
from common.specs import Arrays

WALLS, UNCOVERED, OTHERS, ITSELF = range(PLANES := 4)


def robot_names(floor: Floor) -> list[str]:
    return [f"robot_{number}" for number in range(floor.robots)]


def planes_of(floor: Floor, raw: Arrays) -> np.ndarray:
    """[robot, row, column, plane] of the first world."""
    planes = np.zeros((floor.robots, *floor.shape, PLANES), np.uint8)
    planes[..., WALLS] = floor.unflatten(floor.walls)
    planes[..., UNCOVERED] = floor.unflatten(raw["uncovered"][0])
    rows, columns = floor.rows_and_columns(raw["positions"][0]).T
    planes[np.arange(floor.robots), rows, columns, ITSELF] = 1
    planes[..., OTHERS] = planes[..., ITSELF].sum(0) > planes[..., ITSELF]
    return planes


def raw_of(floor: Floor, planes: np.ndarray) -> Arrays:
    """For one world."""
    walls = floor.unflatten(floor.walls)
    fits = planes.shape == (floor.robots, *floor.shape, PLANES)
    if not fits or ((planes[0, ..., WALLS] > 0) != walls).any():
        raise InputError("the observations should be those of pcrl.envs.CoverageEnv on this map")
    robots, rows, columns = np.nonzero(planes[..., ITSELF] * ~walls)
    if not np.array_equal(robots, np.arange(floor.robots)):
        raise InputError("each robot's observation should mark it on one free cell")
    uncovered = np.pad(planes[0, ..., UNCOVERED] > 0, BORDER).ravel() * floor.to_cover
    positions = (rows + BORDER) * (floor.shape[1] + 2 * BORDER) + columns + BORDER
    remaining = np.array([np.count_nonzero(uncovered)])
    return {"uncovered": uncovered[None], "positions": positions[None], "remaining": remaining}
