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

        An observer that shows agents the world turned or mirrored adds `true_actions`
        [world, turn, action]: the environment's action for each of the network's.
        One that can judge the last step better than the environment adds `progress` [world],
        which joins that step's shaped reward.
        """

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A turn's view [world, ...] and legal actions [world, action].

        Called once for each turn, in order. `actions` [world, turn] is filled for the
        earlier turns.
        """


class TeamObserver(Observer):
    """An observer that can also show all turns at once, which is quicker for a large team."""

    def look_at_all(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views and legal actions [world, turn, ...], if the earlier turns picked these actions.

        They are guesses, and may be illegal. It takes the place of `look`, any number of times.
        """
        raise NotImplementedError


class StateObserver(Observer, Protocol):
    """An observer whose spec has a state. Only collection asks for it, and never a policy."""

    def state(self, raw: Arrays) -> np.ndarray:
        """The truth [world, agent, ...] for a mixer. The caller may keep it."""
