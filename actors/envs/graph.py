"""A floor as a graph of numbered cells, the job that a team has on it, and routes for that."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

NONE = -1  # in place of a cell: no neighbour, no home, the end of an open route
FAR = 1 << 28  # the distance between cells that no way joins
MAX_CELLS = 1 << 21

# These kernels allocate nothing: Python makes their work space. So they can do without Numba's
# reference counting, with which the search is over twenty times slower.
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
kernel = numba.njit(cache=True, nogil=True, **_UNCOUNTED)
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
inlined = numba.njit(**_INLINED, **_UNCOUNTED)


class Graph(NamedTuple):
    places: np.ndarray  # [cell, (x, y)] int32, in reading order
    neighbours: np.ndarray  # [cell, heading] int32, by up, left, down and right

    def regions(self) -> np.ndarray:
        """[cell]: a number for each connected stretch of floor."""
        labels = np.full(len(self.places), NONE, np.int32)
        _label(self.neighbours, labels, np.empty_like(labels))
        return labels

    def spread(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[cell]: the distance to the nearest source, or FAR; and that source's index, or NONE."""
        distance, owner, queue = np.empty((3, len(self.places)), np.int32)
        distance[:], owner[:] = FAR, NONE
        _spread(self.neighbours, np.array(sources, np.int32), distance, owner, queue)
        return distance, owner

    def cells_at(self, places: np.ndarray) -> np.ndarray:
        """The cells [...] at places [..., (x, y)], or NONE."""
        keys, wanted = (np.asarray(one, np.int64) @ (1, 1 << 32) for one in (self.places, places))
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[found] == wanted, found, NONE).astype(np.int32)


def graph_of(
    floor: np.ndarray, down: np.ndarray | bool = True, right: np.ndarray | bool = True
) -> Graph:
    """`floor` is [row, column] bool. `down` and `right` mark the ways that are open."""
    cells = np.full(np.add(floor.shape, 2), NONE, np.int32)
    inner = cells[1:-1, 1:-1]
    inner[floor] = np.arange(np.count_nonzero(floor))
    neighbours = np.full((np.count_nonzero(floor), 4), NONE, np.int32)
    for heading, is_open, ahead in ((2, down, cells[2:, 1:-1]), (3, right, cells[1:-1, 2:])):
        joined = floor & is_open & (ahead != NONE)
        neighbours[inner[joined], heading] = ahead[joined]
        neighbours[ahead[joined], heading - 2] = inner[joined]
    return Graph(np.ascontiguousarray(np.argwhere(floor)[:, ::-1], np.int32), neighbours)


@dataclass(frozen=True)
class Job:
    graph: Graph
    wanted: np.ndarray  # [cell] bool: still to cover. Each can be reached, and none is a start
    starts: np.ndarray  # [robot] int32
    homes: np.ndarray  # [robot] int32: where it must end, or NONE

    def lower_bound(self) -> int:
        """No plan is shorter than an even share of the cells, or the trip to the farthest one."""
        trips = self.graph.spread(self.starts)[0]
        moves = np.count_nonzero(self.wanted)
        if (self.homes != NONE).all():
            trips = trips + self.graph.spread(self.homes)[0]
            # A robot that leaves at all ends with a move that covers nothing new.
            moves += len(self.homes) * bool(moves and not self.wanted[self.homes].any())
        return int(max(-(-moves // len(self.starts)), trips[self.wanted].max(initial=0)))


class Routes(NamedTuple):
    """The cells that each robot must visit, in order. Shortest ways join them."""

    cells: np.ndarray  # int32, one robot's after another's
    counts: np.ndarray  # [robot]

    def split(self) -> list[np.ndarray]:
        return np.split(self.cells, self.counts.cumsum()[:-1])


def job_of(graph: Graph, to_cover: np.ndarray, starts: np.ndarray, homes: np.ndarray) -> Job:
    """Leaves out the cells that no robot can reach."""
    regions = graph.regions()
    wanted = to_cover & np.isin(regions, regions[starts])
    wanted[starts] = False
    return Job(graph, wanted, np.array(starts, np.int32), np.array(homes, np.int32))


@kernel
def _label(neighbours: np.ndarray, labels: np.ndarray, stack: np.ndarray) -> None:
    regions = 0
    for first in range(len(labels)):
        if labels[first] != NONE:
            continue
        labels[first], stack[0], size = regions, first, 1
        while size:
            size -= 1
            cell = stack[size]
            for heading in range(4):
                ahead = neighbours[cell, heading]
                if ahead != NONE and labels[ahead] == NONE:
                    labels[ahead], stack[size] = regions, ahead
                    size += 1
        regions += 1


@kernel
def _spread(
    neighbours: np.ndarray,
    sources: np.ndarray,
    distance: np.ndarray,
    owner: np.ndarray,
    queue: np.ndarray,
) -> None:
    done = reached = 0
    for index in range(len(sources)):
        cell = sources[index]
        if distance[cell]:
            distance[cell], owner[cell], queue[reached] = 0, index, cell
            reached += 1
    while done < reached:
        cell = queue[done]
        done += 1
        for heading in range(4):
            ahead = neighbours[cell, heading]
            if ahead != NONE and distance[ahead] == FAR:
                distance[ahead], owner[ahead] = distance[cell] + 1, owner[cell]
                queue[reached] = ahead
                reached += 1
