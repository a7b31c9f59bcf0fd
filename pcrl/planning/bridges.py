"""Joins the rooms that are still cut off, by any way that a robot fits: slanted, bent or tight.

The way is found on a much finer grid. A chain of cells is then laid along it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np
from scipy import ndimage

from actors.envs.graph import FAR, NONE, graph_of
from pcrl.planning.clearance import Space
from pcrl.planning.lattice import Lattice, Place
from pcrl.planning.occupancy import rotation

_MARGIN = 5  # cells around a room in which a way out is looked for
_MOST_POINTS, _MOST_POINTS_IN_ALL = 2_000_000, 20_000_000  # of the fine grids
_MOST_SHIFT = 2  # in pitches
_MOST_TRIES = 40


def bridge_rooms(lattice: Lattice, space: Space) -> None:
    """Adds to `lattice.shifted`, and leaves the cells in it where they are."""
    budget, closed = _MOST_POINTS_IN_ALL, set()
    while budget > 0:
        regions = lattice.regions(space)
        sizes, boxes = np.bincount(regions[regions != NONE]), ndimage.find_objects(regions + 1)
        has_grown = False
        for room in np.argsort(-sizes, kind="stable")[1:]:
            low = np.array([side.start - _MARGIN for side in boxes[room]][::-1]).clip(min=0)
            high = np.array([side.stop + _MARGIN for side in boxes[room]][::-1])
            if budget <= 0 or (key := (*low, *high, sizes[room])) in closed:
                continue
            window = lattice.window(low, high)
            is_room = regions[low[1] : high[1], low[0] : high[0]] == room
            fine = _fine_lattice(window, space)
            budget -= fine.columns * fine.rows
            others = (regions[low[1] : high[1], low[0] : high[0]] != NONE) & ~is_room
            way = _way_out(fine, space, window.points()[is_room], window.points()[others])
            if way is not None and _lay_chain(lattice, space, way):
                has_grown = True
            else:
                closed.add(key)
        if not has_grown:
            return


def _fine_lattice(window: Lattice, space: Space) -> Lattice:
    """On half pixels if there are not too many: the middle of a door is one of those."""
    raster = space.raster
    corners = window.points()[[0, 0, -1, -1], [0, -1, 0, -1]]
    along = (corners - raster.origin) @ rotation(-raster.yaw)
    step = raster.resolution / 2
    step *= 2.0 ** min(0, np.floor(np.log2(window.pitch / 4 / step)))
    step *= np.ceil(np.sqrt(np.ptp(along, axis=0).clip(min=step).prod() / _MOST_POINTS) / step)
    low, high = np.floor(along.min(0) / step), np.ceil(along.max(0) / step)
    origin = step * np.array([low[0], high[1]]) @ rotation(raster.yaw) + raster.origin
    return Lattice(origin, raster.yaw, step, *(high + 1 - low).astype(int))


def _way_out(
    fine: Lattice, space: Space, room: np.ndarray, others: np.ndarray
) -> np.ndarray | None:
    """The corners [corner, 2] of a shortest way between the room's points and the others."""
    graph = graph_of(*fine.openings(space)) if len(others) else None
    if graph is None or not len(graph.places):
        return None
    points = fine.points()[*graph.places.T[::-1]]

    def nodes_at(wanted: np.ndarray) -> np.ndarray:
        near = np.floor(fine.to_grid(wanted)).astype(int)[:, None] + [*product((0, 1), repeat=2)]
        nodes = graph.cells_at(near)
        nodes[~space.is_clear(wanted[:, None], points[nodes])] = NONE
        return nodes.max(1)

    sources, targets = nodes_at(room), nodes_at(others)
    steps, owners = graph.spread(sources[sources != NONE])
    steps = np.append(steps, FAR)  # for NONE
    target = steps[targets].argmin()
    if steps[targets[target]] == FAR:
        return None
    trail = [targets[target]]
    while steps[trail[-1]]:
        around = graph.neighbours[trail[-1]]
        trail.append(around[np.lexsort((owners[around] != owners[trail[0]], steps[around]))[0]])
    way = np.vstack([others[target], points[trail], room[sources == trail[-1]][0]])
    corners = [0]
    while corners[-1] < len(way) - 1:
        corners.append(np.flatnonzero(space.is_clear(way[corners[-1]], way))[-1])
    return way[corners]


def _lay_chain(lattice: Lattice, space: Space, way: np.ndarray) -> bool:
    """Shift cells onto the way. Its ends are cells; where there are too few between them for its
    corners, the chain begins and ends a little farther out."""
    on_grid = lattice.to_grid(way)
    low = np.floor(on_grid.min(0) - _MARGIN).astype(int).clip(min=0)
    window = lattice.window(low, np.ceil(on_grid.max(0) + _MARGIN).astype(int))
    points, before = window.points(), window.regions(space)
    sides = []
    for end in way[[0, -1]]:
        apart = np.linalg.norm(points - end, axis=-1)
        own = before.flat[apart.argmin()]
        near = (before == own) & (apart < 2.3 * lattice.pitch) & space.is_clear(points, end)
        sides.append(np.argwhere(near)[apart[near].argsort(kind="stable"), ::-1])
    if not all(map(len, sides)) or before[*sides[0][0][::-1]] == before[*sides[1][0][::-1]]:
        return False

    pairs = sorted(product(*sides), key=lambda pair: abs(pair[0] - pair[1]).sum())
    layouts = (one for pair in pairs for one in _layouts(window, space, way, *pair))
    for shifted in islice(layouts, _MOST_TRIES):
        after = replace(window, shifted=window.shifted | shifted).regions(space)
        # It must join the two, and part no others.
        links = np.unique(np.stack([before, after])[:, before != NONE], axis=1)
        is_joined = after[*sides[0][0][::-1]] == after[*sides[1][0][::-1]]
        if is_joined and len(set(links[0])) == links.shape[1] and NONE not in links[1]:
            lattice.shifted |= {
                (x + int(low[0]), y + int(low[1])): at for (x, y), at in shifted.items()
            }
            return True
    return False


def _layouts(
    window: Lattice, space: Space, way: np.ndarray, first: np.ndarray, last: np.ndarray
) -> Iterator[dict[Place, np.ndarray]]:
    """Points for the cells between two others, on a few staircases from one to the other."""
    line = [window.point(tuple(first)), *way, window.point(tuple(last))]
    for index in (-2, 1):  # the way's own ends are corners only if they cannot be cut
        if len(line) > 2 and space.is_clear(line[index - 1], line[index + 1]):
            del line[index]
    across, down = abs(last - first)
    if len(line) > across + down + 1:
        return
    while len(line) < across + down + 1:
        longest = int(np.linalg.norm(np.diff(line, axis=0), axis=1).argmax())
        line.insert(longest + 1, (line[longest] + line[longest + 1]) / 2)
    moves = np.repeat(np.diag(np.sign(last - first)), (across, down), axis=0)
    even = np.append(
        (np.arange(across) + 0.5) / max(across, 1), (np.arange(down) + 0.5) / max(down, 1)
    )
    for stairs in (moves[even.argsort()], moves, moves[::-1])[: 3 if across and down else 1]:
        places = (first + stairs.cumsum(0))[:-1]
        shifted = dict(zip(map(tuple, places.tolist()), line[1:-1], strict=True))
        shifts = window.to_grid(np.array(line))[1:-1] - places
        if abs(shifts).max(initial=0) <= _MOST_SHIFT and not shifted.keys() & window.shifted:
            yield shifted
