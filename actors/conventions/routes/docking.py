"""Places robots that share a start around it."""

import numpy as np

from actors.conventions.routes.bookings import Nearness
from actors.conventions.routes.graph import FAR, NONE, Graph
from common.errors import InputError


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
