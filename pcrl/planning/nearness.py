"""Which cells of a metric map two robots may not use at once."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from actors.conventions.routes.bookings import Nearness, nearness_of
from actors.conventions.routes.graph import NONE, Graph
from common.errors import InputError
from pcrl.planning.clearance import SLACK, gaps
from pcrl.planning.lattice import Lattice

_MOST_PAIRS = 1 << 25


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
    tree = KDTree(points)
    pairs, more = tree.query_pairs(width, output_type="ndarray"), set()
    membership = np.zeros(len(points), int)
    for number, team in enumerate(teams):
        membership[team[team != NONE]] |= 1 << number

    shifted = graph.cells_at(np.array(list(lattice.shifted), int).reshape(-1, 2))
    for cell in shifted[shifted != NONE]:
        # A shift is at most two pitches, so a move is at most five long.
        close = np.array(tree.query_ball_point(points[cell], width + 5 * lattice.pitch))
        moves = np.stack([close.repeat(4), graph.neighbours[close].ravel()], 1)
        moves = moves[moves[:, 1] != NONE]
        own = moves[moves[:, 0] == cell]
        # Its point against all moves around, and its moves against all points around.
        others = np.concatenate([np.full(len(moves), cell), close.repeat(len(own))])
        moves = np.concatenate([moves, np.tile(own, (len(close), 1))])
        reach = np.maximum(width, _crossing_reach(graph, points, lattice, moves))
        apart = np.linalg.norm(points[moves] - points[others, None], axis=-1)
        missed = gaps(points[others], *points[moves.T]) < reach
        missed &= apart.min(1) >= width
        for other, move, to_ends in zip(others[missed], moves[missed], apart[missed], strict=True):
            ends = [
                end for end in move[to_ends.argsort()] if not membership[end] & membership[other]
            ]
            if ends:
                more.add((min(other, ends[0]), max(other, ends[0])))
            else:
                for one, two in (move, move[::-1]):
                    graph.neighbours[one, graph.neighbours[one] == two] = NONE
    added = np.array(sorted(more), int).reshape(-1, 2)
    return nearness_of(len(points), np.concatenate([pairs, added]))


def _crossing_reach(
    graph: Graph, points: np.ndarray, lattice: Lattice, moves: np.ndarray
) -> np.ndarray:
    """[move]. A move whose ends stay in their cells' squares crosses no other, and gets 0.
    Whatever crosses any other move has an end within this distance of it."""
    shifts = (points[moves] - lattice.origin) @ np.linalg.inv(lattice.axes) - graph.places[moves]
    strays = abs(shifts).max((1, 2))
    return np.where(strays > 0.5 + 1e-6, lattice.pitch * (0.5 + 1.5 * strays), 0)
