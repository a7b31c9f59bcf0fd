"""The environment seam."""

from typing import NamedTuple, Protocol

import numpy as np

from common.specs import Arrays


class Outcome(NamedTuple):
    """What a step did, per world. All are zero for a world that sat the step out."""

    reward: np.ndarray  # the team's score, as reported
    shaped_reward: np.ndarray  # what trains best; it may be the same
    terminated: np.ndarray  # nothing more can be earned
    truncated: np.ndarray  # cut off by a time limit, so values still bootstrap
    refused: np.ndarray | None = None  # its reward or an observation was not finite


class Flags(np.ndarray):
    """A measure that counts as 0, and not as unknown, in a batch of episodes that lacks it."""


class Environment(Protocol):
    """A batch of worlds. None resets by itself, so an episode's last observation can be read."""

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        """Start an episode in each listed world. Its uint64 seed decides all its chance."""

    def observe(self) -> Arrays:
        """Raw observations [world, ...], valid until the next step or reset."""

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Apply actions [world, agent], by agent id, in the worlds marked active."""

    def measures(self) -> Arrays:
        """Numbers [world] about each present episode, for an evaluation to average.

        NaN is unknown, and is left out of the mean.
        """
