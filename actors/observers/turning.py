"""Shows each agent the plane in its own frame, so that one lesson serves eight directions.

Spread's rules hold under the square's mirrors and quarter turns. Of those eight frames an
agent takes the one that puts its heading between +x and the diagonal towards +y.
"""

import numba
import numpy as np


@numba.njit(cache=True, inline="always")
def _in_frame(x: float, y: float, frame: int) -> tuple[float, float]:
    """A frame's bits are: mirror x, mirror y, and then swap the axes."""
    x, y = -x if frame & 1 else x, -y if frame & 2 else y
    return (y, x) if frame & 4 else (x, y)


@numba.njit(cache=True)
def turn(features: np.ndarray, vectors: np.ndarray, heading: int) -> np.ndarray:
    """Rewrite the (x, y) pairs that begin at the slots `vectors` of features [world, agent, slot].

    `heading` is the slot of the pair that decides. Returns the frames [world, agent].
    """
    worlds, agents, _ = features.shape
    frames = np.empty((worlds, agents), np.int64)
    for world in range(worlds):
        for agent in range(agents):
            x, y = features[world, agent, heading], features[world, agent, heading + 1]
            frame = frames[world, agent] = (x < 0) + 2 * (y < 0) + 4 * (abs(y) > abs(x))
            for slot in vectors:
                x, y = features[world, agent, slot], features[world, agent, slot + 1]
                features[world, agent, slot], features[world, agent, slot + 1] = _in_frame(
                    x, y, frame
                )
    return frames


def true_actions(thrusts: np.ndarray) -> np.ndarray:
    """[frame, action]: the environment's action that looks like each one in that frame."""
    looks = [[_in_frame.py_func(x, y, frame) for x, y in thrusts] for frame in range(8)]
    return np.array([[look.index(tuple(thrust)) for thrust in thrusts] for look in looks])


def frame_matrices(size: int, vectors: np.ndarray) -> np.ndarray:
    """[frame, slot, slot]: features times a frame's matrix are what `turn` makes of them."""
    matrices = np.tile(np.eye(size), (8, 1, 1))
    for frame, matrix in enumerate(matrices):
        for slot in vectors:
            axes = [_in_frame.py_func(x, y, frame) for x, y in np.eye(2)]
            matrix[slot : slot + 2, slot : slot + 2] = axes
    return matrices
