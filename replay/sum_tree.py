"""Draws indices in proportion to their weights, in logarithmic time."""

import numba
import numpy as np


class SumTree:
    """Node i holds the sum of nodes 2i and 2i + 1; the leaves are the last `size` nodes."""

    BYTES_PER_LEAF = 16

    def __init__(self, size: int) -> None:
        self._nodes = np.zeros(2 * size)
        self.weights = self._nodes[size:]

    @property
    def total(self) -> float:
        return float(self._nodes[1])

    def set(self, indices: np.ndarray, weights: np.ndarray) -> None:
        _set(self._nodes, indices, weights)

    def set_run(self, first: int, is_set: np.ndarray, weight: float) -> None:
        """From the index `first` on: the weight where `is_set`, and else zero."""
        _set_run(self._nodes, first, is_set, weight)

    def find(self, shares: np.ndarray) -> np.ndarray:
        """The index at each share, from 0 to 1, of the total. Never one of weight zero."""
        return _find(self._nodes, shares * self.total)


@numba.njit(cache=True)
def _set(nodes: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(indices)):
        node = len(nodes) // 2 + indices[i]
        nodes[node] = weights[i]
        while node > 1:
            node //= 2
            # Summed afresh, not adjusted by a difference, so rounding never accumulates.
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@numba.njit(cache=True)
def _set_run(nodes: np.ndarray, first: int, is_set: np.ndarray, weight: float) -> None:
    low = len(nodes) // 2 + first
    high = low + len(is_set) - 1
    for i in range(len(is_set)):
        nodes[low + i] = weight * is_set[i]
    # Neighbours share their parents, so each is summed once and not once for each leaf.
    while low <= high and high > 1:
        low, high = max(1, low // 2), high // 2
        for node in range(high, low - 1, -1):
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]


@numba.njit(cache=True)
def _find(nodes: np.ndarray, masses: np.ndarray) -> np.ndarray:
    size = len(nodes) // 2
    found = np.empty(len(masses), np.int64)
    for i in range(len(masses)):
        node, mass = 1, masses[i]
        while node < size:
            node *= 2
            if mass >= nodes[node] and nodes[node + 1] > 0:
                mass -= nodes[node]
                node += 1
        found[i] = node - size
    return found
