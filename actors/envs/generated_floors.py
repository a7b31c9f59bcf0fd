"""Made-up floors to train on: scattered obstacles, rooms, mazes, aisles and caves."""

from functools import lru_cache

import numpy as np

from actors.envs.ground import TRAINING_HASTE, Ground, grid_ground
from common.seeds import Purpose, purpose_of

# Training comes back to the same floors with other troubles, since planning one costs more than
# playing it.
_TRAINING_FLOORS = 1024
_CELLS_PER_ROBOT = 40, 140
_LEAST_SIDE = 6


def _scattered(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.random(shape) > max(0.0, rng.uniform(-0.05, 0.25))


def _chambers(
    rng: np.random.Generator, shape: tuple[int, int], size: int, door: int, extra_doors: float
) -> np.ndarray:
    """Square chambers. Doors join them all into a tree, and some more make loops."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    pitch = size + 1
    chambers = [max(2, round(side / pitch)) for side in shape]
    floor = np.ones([count * pitch - 1 for count in chambers], bool)
    floor[size::pitch] = floor[:, size::pitch] = False
    joined = DisjointSet(np.ndindex(*chambers))
    walls = list(np.ndindex(*chambers, 2))
    for row, column, is_down in rng.permutation(walls).tolist():
        beyond = row + is_down, column + 1 - is_down
        if beyond in joined and (joined.merge((row, column), beyond) or rng.random() < extra_doors):
            plane, across, along = (floor, row, column) if is_down else (floor.T, column, row)
            begin = along * pitch + rng.integers(size - door + 1)
            plane[across * pitch + size, begin : begin + door] = True
    return floor


def _rooms(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return _chambers(rng, shape, int(rng.integers(3, 8)), int(rng.integers(1, 3)), 0.5)


def _maze(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    width = int(rng.integers(1, 4))
    return _chambers(rng, shape, width, width, 0.1)


def _aisles(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    (depth, aisle, crossing), length = rng.integers(1, 4, 3), rng.integers(3, 12)
    rows, columns = np.indices(shape)
    is_shelf = (rows % (depth + aisle) >= aisle) & (columns % (length + crossing) >= crossing)
    return ~is_shelf if rng.random() < 0.5 else ~is_shelf.T


def _caves(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    from scipy import ndimage

    heights = ndimage.gaussian_filter(rng.random(shape), rng.uniform(1, 3))
    return heights > np.quantile(heights, rng.uniform(0.1, 0.35))


_KINDS = _scattered, _scattered, _rooms, _maze, _aisles, _caves, _caves


def generated_ground(seed: int, most_robots: int) -> Ground:
    """A floor, a team of 1 to `most_robots`, and their starts."""
    if purpose_of(seed) == Purpose.TRAINING:
        seed = Purpose.TRAINING << 62 | seed % _TRAINING_FLOORS
    return _generated(seed, most_robots)


@lru_cache(2 * _TRAINING_FLOORS)
def _generated(seed: int, most_robots: int) -> Ground:
    rng = np.random.default_rng(seed)
    robots = int(rng.integers(1, most_robots + 1, 2).max())  # more often large than small
    while True:
        side, stretch = np.sqrt(robots * rng.uniform(*_CELLS_PER_ROBOT)), rng.uniform(0.75, 1.33)
        shape = max(_LEAST_SIDE, round(side * stretch)), max(_LEAST_SIDE, round(side / stretch))
        floor = _KINDS[rng.integers(len(_KINDS))](rng, shape)
        ground = grid_ground(floor, floor, robots)
        regions = ground.graph.regions()
        if np.bincount(regions, minlength=1).max() > 8 * robots:
            break
    ground.starts, ground.is_generated = ground.deal_starts(rng), True
    ground.to_cover &= regions == regions[ground.starts[0]]
    ground.haste = TRAINING_HASTE if purpose_of(seed) == Purpose.TRAINING else 1
    return ground
