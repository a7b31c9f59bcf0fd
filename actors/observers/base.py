"""The observer seam."""

from typing import Protocol

import numpy as np

from common.specs import Arrays, InputSpec


class Observer(Protocol):
    """Turns a batch of worlds' raw observations into network inputs, with state per world."""

    spec: InputSpec

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        """Begin a step; `first` marks the worlds whose episode has just begun.

        Returns `order` [world, turn], the id of the agent at each turn, and in that
        order `alive` [world, turn] and `observation`. The caller may keep them.
        """

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A turn's view [world, ...] and legal actions [world, action].

        Called once for each turn, in order. `actions` [world, turn] is filled for the
        earlier turns.
        """
