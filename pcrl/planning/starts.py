"""Where the robots begin: at a given point, or spread over the floor."""

import numpy as np

from actors.envs.graph import Graph
from actors.envs.nearness import Nearness
from common.errors import InputError
from pcrl.planning.clearance import SLACK, Space
from pcrl.planning.lattice import Lattice, Place

Point = tuple[float, float]
_AROUND = np.mgrid[-2:3, -2:3].reshape(2, -1).T
_SIDES = _AROUND[abs(_AROUND).sum(1) == 1]


def touching(points: np.ndarray, radius: float) -> list[list[int]]:
    """The pairs of robots [robot, 2] that overlap."""
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    return np.argwhere(np.triu(apart < 2 * radius - SLACK, 1)).tolist()


def pin(lattice: Lattice, space: Space, point: Point, subject: str) -> Place:
    """Shift a cell to this very point: the nearest from which a way leads on."""
    exact, raster = np.array(point), space.raster
    where = f"{subject} {point[0]:.10g},{point[1]:.10g}"
    column, row = np.floor(raster.to_pixels(exact)).astype(int)
    if not (0 <= row < len(raster.free) and 0 <= column < raster.free.shape[1]):
        raise InputError(f"{where} is outside the map")
    if not raster.free[row, column]:
        raise InputError(f"{where} is in a wall, or in unknown space")
    if not space.is_clear(exact):
        raise InputError(f"{where} is within {space.radius:g} m of a wall or a keep-out zone")
    for place, taken in lattice.shifted.items():
        if (taken == exact).all():  # robots that may share
            return place

    on_grid = lattice.to_grid(exact)
    places = on_grid.round().astype(int) + _AROUND
    places = places[np.linalg.norm(places - on_grid, axis=1).argsort(kind="stable")]
    unused = [
        place
        for place in map(tuple, places.tolist())
        if lattice.holds(place) and place not in lattice.shifted
    ]
    if not unused:
        raise InputError(f"{where}: too many robots start in one cell")

    def leads_on(place: Place) -> bool:
        others = [other for other in map(tuple, (_SIDES + place).tolist()) if lattice.holds(other)]
        return bool(space.is_clear(exact, np.array(list(map(lattice.point, others)))).any())

    place = next(filter(leads_on, unused[:4]), unused[0])
    lattice.shifted[place] = exact
    return place


def spread_out(
    graph: Graph, to_cover: np.ndarray, nearness: Nearness | None, robots: int
) -> np.ndarray:
    """[robot] cells of the largest region, each amid an equal share of it."""
    regions = graph.regions()
    cells = np.flatnonzero(regions == np.bincount(regions, to_cover).argmax())
    # In Z-order, the cells that follow each other fill compact patches.
    bits = graph.places[cells, :, None].astype(np.int64) >> np.arange(23) & 1
    cells = cells[(bits * 2 ** np.arange(46).reshape(23, 2).T).sum((1, 2)).argsort()]
    picks = (2 * np.arange(robots) + 1) * len(cells) // (2 * robots)
    if nearness is None:
        return cells[picks]
    starts, is_free = [], np.ones(len(regions), bool)
    for pick in picks:
        ahead = cells[pick:] if is_free[cells[pick]] else np.roll(cells, -pick)
        cell = ahead[0] if is_free[ahead[0]] else ahead[is_free[ahead].argmax()]
        if not is_free[cell]:
            raise InputError(f"the floor has no room for {robots} robots")
        starts.append(cell)
        is_free[nearness.around(np.array([cell]))] = False
    return np.array(starts)
