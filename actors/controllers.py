"""Whatever chooses a team's actions: a policy, a baseline or a convention of operation."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from common.specs import Arrays


class Controller(Protocol):
    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        """Actions [world, agent], by agent id. `first` marks the episodes that just began."""


# Makes a controller for a number of worlds.
Player = Callable[[int], Controller]


class RandomActions:
    def __init__(self, agents: int, actions: int, seed: int) -> None:
        self._agents, self._actions = agents, actions
        self._rng = np.random.default_rng(seed)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return self._rng.integers(self._actions, size=(len(first), self._agents))


class RandomLegalActions:
    """For raw observations that have `masks` [world, agent, action]."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return random_legal(raw["masks"], self._rng)


def random_legal(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(mask, rng.random(mask.shape), -1).argmax(-1)
