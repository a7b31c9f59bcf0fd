"""Epsilon-greedy, on a ladder over an actor's worlds."""

import numpy as np

from actors.controllers import random_legal
from common.config import ExploreConfig


class Exploration:
    def __init__(self, config: ExploreConfig, worlds: int, rng: np.random.Generator) -> None:
        self.epsilon = config.start
        self.tie_tolerance = config.tie_tolerance
        self._whole_team = config.unit == "team"
        self._ladder = np.geomspace(1, config.ladder, worlds)
        self._rng = rng

    def draw(self, agents: int) -> np.ndarray:
        """Which micro-steps [world, turn] of the next step act at random."""
        worlds = len(self._ladder)
        draws = self._rng.random((worlds, 1 if self._whole_team else agents))
        return np.broadcast_to(draws < self.epsilon * self._ladder[:, None], (worlds, agents))

    def random_legal(self, mask: np.ndarray) -> np.ndarray:
        return random_legal(mask, self._rng)
