"""Descriptions of arrays, and of what an observer gives a network."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class ArraySpec(NamedTuple):
    dtype: str
    shape: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    def zeros(self, *leading: int) -> np.ndarray:
        return np.zeros((*leading, *self.shape), self.dtype)


Specs = dict[str, ArraySpec]
NOTHING = ArraySpec("uint8", (0,))


class Screen(NamedTuple):
    """A black-and-white frame that the team shares, packed to bits row by row."""

    height: int
    width: int
    stack: int  # the latest frames that a network reads
    mirrored: tuple[bool, ...]  # per agent: whether it faces the screen from the right

    @property
    def packed(self) -> ArraySpec:
        return ArraySpec("uint8", (self.height * self.width // 8,))


@dataclass(frozen=True)
class InputSpec:
    """One world's network inputs. Networks read uint8 as 0 to 1, like pixels."""

    agents: int  # the run's largest team
    actions: int  # the largest action set; masks cut it down for other agents
    observation: ArraySpec  # before any move: [agent, ...], or [...] for the whole team
    view: ArraySpec  # what one micro-step adds, given the earlier agents' actions
    # [agent, ...] for a mixer, in training only. If empty, the observations stand in.
    state: ArraySpec = NOTHING
    screen: Screen | None = None  # if the observation is a frame

    @property
    def history(self) -> int:
        """The earlier rows whose observations a network reads with the present one."""
        return self.screen.stack - 1 if self.screen else 0
