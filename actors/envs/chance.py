"""A random stream per world for kernels, so that no episode depends on its batch."""

import numba
import numpy as np


@numba.njit(cache=True)
def uniform(streams: np.ndarray, world: int) -> float:
    """The next number in [0, 1) of a world's SplitMix64 stream."""
    streams[world] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[world]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
