"""Which cells two robots may not use at once, and how close together a team can stand."""

from typing import NamedTuple

import numpy as np

from actors.envs.graph import FAR, NONE, Graph
from common.errors import InputError


class Nearness(NamedTuple):
    """Cell c is near `cells[firsts[c] : firsts[c + 1]]`, itself among them."""

    firsts: np.ndarray
    cells: np.ndarray

    def around(self, cells: np.ndarray) -> np.ndarray:
        """The cells that are near each of these, joined."""
        return np.concatenate([self.cells[self.firsts[c] : self.firsts[c + 1]] for c in cells])


def nearness_of(cells: int, pairs: np.ndarray | None = None) -> Nearness:
    """`pairs` is [pair, 2], each pair once. Without any, a robot fills just its own cell."""
    own = np.arange(cells, dtype=np.int32)
    one, other = (own[:0], own[:0]) if pairs is None else pairs.astype(np.int32).T
    these, those = np.concatenate([own, one, other]), np.concatenate([own, other, one])
    firsts = np.append(0, np.bincount(these).cumsum())
    return Nearness(firsts, those[these.argsort(kind="stable")])


def docked(graph: Graph, nearness: Nearness, docks: np.ndarray) -> np.ndarray:
    """[robot] cells. The first robot at each dock stands on it, and others as near as they fit."""
    starts, is_free = np.full(len(docks), NONE, np.int32), np.ones(len(graph.places), bool)
    cells, first = np.unique(docks, return_index=True)
    starts[first], is_free[nearness.around(cells)] = cells, False
    for dock in np.unique(docks[starts == NONE]):
        steps = graph.spread(np.array([dock]))[0]
        nearest_first = iter(steps.argsort(kind="stable")[: np.count_nonzero(steps < FAR)])
        for robot in np.flatnonzero((docks == dock) & (starts == NONE)):
            starts[robot] = next((cell for cell in nearest_first if is_free[cell]), NONE)
            if starts[robot] == NONE:
                raise InputError(f"the floor has no room for {len(docks)} robots")
            is_free[nearness.around(starts[robot : robot + 1])] = False
    return starts
