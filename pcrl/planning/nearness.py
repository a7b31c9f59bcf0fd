"""Which cells of a metric map two robots may not use at once."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from actors.envs.graph import NONE, Graph
from actors.envs.nearness import Nearness, nearness_of
from common.errors import InputError
from pcrl.planning.clearance import SLACK, gaps
from pcrl.planning.lattice import Lattice

_MOST_PAIRS = 1 << 25
_BATCH = 1 << 18


def metric_nearness(
    graph: Graph, points: np.ndarray, lattice: Lattice, radius: float, teams: Sequence[np.ndarray]
) -> Nearness:
    """Two moves that come within two radii have a pair of ends that are near each other.

    On the regular grid, distance alone sees to that. A shifted cell's slanted moves need more
    pairs. None joins two cells of one of the `teams`, where robots stand at once; a move that
    would need such a pair is taken out of the graph.
    """
    width = 2 * radius - SLACK
    if len(points) * np.pi / 2 * (width / lattice.pitch) ** 2 > _MOST_PAIRS:
        raise InputError("the tool is too narrow for a robot this wide on a floor this large")
    membership = np.zeros(len(points), int)
    for number, team in enumerate(teams):
        membership[team[team != NONE]] |= 1 << number

    def cost(pair: tuple[int, int]) -> tuple[bool, float]:
        """A pair with a start in it could keep that robot's neighbours from leaving."""
        return bool(membership[[*pair]].any()), math.dist(*points[[*pair]])

    added = set()
    for move, others in _close_calls(graph, points, lattice, width):
        pairs = [(min(pair), max(pair)) for pair in product(move, others)]
        if pairs := [
            (one, other) for one, other in pairs if not membership[one] & membership[other]
        ]:
            added.add(min(pairs, key=cost))
        else:
            for one, other in (move, move[::-1]):
                graph.neighbours[one, graph.neighbours[one] == other] = NONE
    within = KDTree(points).query_pairs(width, output_type="ndarray")
    return nearness_of(
        len(points), np.vstack([within, np.array(sorted(added), int).reshape(-1, 2)])
    )


def _close_calls(
    graph: Graph, points: np.ndarray, lattice: Lattice, width: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A move, and a cell or another move, that touch though no two of their ends are near.

    Moves that do not cross are nearest at an end of one of them.
    """
    cells = np.arange(len(points))[:, None]
    moves = np.stack([cells.repeat(2), graph.neighbours[:, 2:].ravel()], 1)
    moves = moves[moves[:, 1] != NONE]
    shifted = graph.cells_at(np.array(list(lattice.shifted), int).reshape(-1, 2))
    shifted, slanted = cells[shifted[shifted != NONE]], moves[np.isin(moves, shifted).any(1)]
    longest = np.linalg.norm(np.diff(points[slanted], axis=1), axis=-1).max(initial=lattice.pitch)
    for these, those in ((moves, shifted), (slanted, cells), (slanted, moves)):
        are_cells = those.shape[1] == 1
        trees = [KDTree(points[some].mean(1), balanced_tree=False) for some in (these, those)]
        reach = width + longest / 2 if are_cells else longest
        close = trees[0].sparse_distance_matrix(trees[1], reach, output_type="ndarray")
        for batch in np.array_split(close, len(close) // _BATCH + 1):
            this, that = these[batch["i"]], those[batch["j"]]
            one, other = points[this], points[that]
            if are_cells:
                touch = gaps(other[:, 0], one[:, 0], one[:, 1]) < width
            else:
                touch = _straddles(one, other) & _straddles(other, one)
            touch &= np.linalg.norm(one[:, :, None] - other[:, None], axis=-1).min((1, 2)) > width
            yield from zip(this[touch], that[touch], strict=True)


def _straddles(move: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Whether a move's ends [..., 2, (x, y)] lie on either side of the line through two points."""
    along, offsets = np.diff(line, axis=-2), move - line[..., :1, :]
    return (along[..., 0] * offsets[..., 1] - along[..., 1] * offsets[..., 0]).prod(-1) < -1e-18
