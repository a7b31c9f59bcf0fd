"""The default convention: match agents to landmarks optimally, and steer each one to its own."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from actors.envs.spread import ACCELERATION, DYNAMICS, SPEED_KEPT, STEP_SECONDS
from common.env_config import EnvConfig
from common.specs import Arrays

# How long the controller lets the next velocity run on, to judge a thrust.
_LOOKAHEAD_SECONDS = 0.15


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """[..., this, that], between the points [..., point, 2] of two sets."""
    x, y = (these[..., :, None, axis] - those[..., None, :, axis] for axis in (0, 1))
    return x * x + y * y


def match(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each point's own target [world, point], for the least sum of squared distances.

    Squares matter: straight paths under this matching never cross at the same time.
    """
    costs = squared_distances(points, targets)
    return np.array([linear_sum_assignment(cost)[1] for cost in costs])


def matched_landmarks(positions: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.take_along_axis(landmarks, match(positions, landmarks)[..., None], axis=1)


def steer(config: EnvConfig, offsets: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """The actions [...] that bring agents nearest to targets at `offsets` [..., 2] from them."""
    dynamics = DYNAMICS[config.dynamics]
    coasting = _LOOKAHEAD_SECONDS * SPEED_KEPT + (0 if dynamics.velocity_first else STEP_SECONDS)
    shifts = _LOOKAHEAD_SECONDS * ACCELERATION * STEP_SECONDS * dynamics.thrusts
    return squared_distances(offsets - coasting * velocities, shifts).argmin(-1)


class Assignment:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        goals = matched_landmarks(raw["positions"], raw["landmarks"])
        return steer(self._config, goals - raw["positions"], raw["velocities"])
