"""Descriptions of arrays, and of what an observer gives a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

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


@cache
def dtype_name(dtype: np.dtype) -> str:
    """NumPy works it out anew each time, which takes longer than copying a small array."""
    return dtype.name


def specs_of(arrays: Arrays) -> Specs:
    return {name: ArraySpec(dtype_name(one.dtype), one.shape) for name, one in arrays.items()}


class Screen(NamedTuple):
    """A black-and-white frame that the team shares, packed to bits row by row."""

    height: int
    width: int
    stack: int  # the latest frames that a network reads
    mirrored: tuple[bool, ...]  # per agent: whether it faces the screen from the right

    @property
    def packed(self) -> ArraySpec:
        return ArraySpec("uint8", (self.height * self.width // 8,))


class Picture(NamedTuple):
    shape: tuple[int, int, int]  # height, width, channels
    low: float
    high: float


class Columns(NamedTuple):
    """What an agent's row holds in a user's environment, in this order: its pictures, its other
    numbers, what the observer adds, and a tag. The tag is the agent's id + 1, or 0 while absent."""

    pictures: tuple[Picture, ...]
    shape: tuple[int, ...]  # of the pictures and numbers together, as a user's encoder gets them
    kinds: tuple[int, ...]  # per agent; those of one kind have equal spaces and are scaled alike
    encoder: Callable[[tuple[int, ...]], Any] | None = None


@dataclass(frozen=True)
class InputSpec:
    """One world's network inputs. Networks read uint8 as 0 to 1, like pixels."""

    agents: int  # the run's largest team
    actions: int  # the largest action set; masks cut it down for other agents
    observation: ArraySpec  # before any move: [agent, ...], or [...] for the whole team
    view: ArraySpec  # what one micro-step adds, given the earlier agents' actions
    # For a mixer, in training only: [agent, ...], or with `columns` one row for the whole team.
    # If empty, the observations stand in.
    state: ArraySpec = NOTHING
    screen: Screen | None = None  # if the observation is a frame
    columns: Columns | None = None  # if it is a user's, of unknown scale

    @property
    def history(self) -> int:
        """The earlier rows whose observations a network reads with the present one."""
        return self.screen.stack - 1 if self.screen else 0
