"""Walker et al.'s kind of convention: assign goals, then search a grid for conflict-free paths."""

import numpy as np

from actors.conventions.assignment import match, matched_landmarks, steer
from actors.conventions.grid_search import MOST_NODES, SIDE, find_paths
from actors.envs.spread import DIAMETER
from common.env_config import EnvConfig
from common.specs import Arrays

# A cell is as wide as an agent, so agents in neighbouring cells do not touch.
_CENTRES = DIAMETER * (np.indices((SIDE, SIDE)).reshape(2, -1).T[:, ::-1] - (SIDE - 1) / 2)
_AIMS_AHEAD = 2  # cells; an agent that aimed at the next one would brake all the way


class ConflictBasedSearch:
    """Searches anew at every step, so its action depends on the present state alone."""

    def __init__(self, config: EnvConfig) -> None:
        self._config = config

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        positions = raw["positions"]
        targets = matched_landmarks(positions, raw["landmarks"])
        if self._config.agents <= len(_CENTRES):  # a larger team has no conflict-free paths
            # Matching gives every agent a cell of its own, also in a crowd or off the grid.
            starts, goals = match(positions, _CENTRES), match(targets, _CENTRES)
            ahead = find_paths(starts, goals, MOST_NODES)[..., _AIMS_AHEAD]
            targets = np.where((ahead == goals)[..., None], targets, _CENTRES[ahead])
        return steer(self._config, targets - positions, raw["velocities"])
