"""Turns a real environment's observations into the raw arrays of our kernel, for one world."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from actors.envs import pong
from actors.envs.pong_screen import ScreenReader
from actors.envs.spread import landmarks_as_seen, sensed
from common.env_config import EnvConfig
from common.errors import InputError
from common.specs import Arrays


class Reader(Protocol):
    names: list[str]  # of the agents, by id

    def reset(self, state: ArrayLike | None) -> None: ...

    def read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        """The raw arrays, and whether an episode has just begun, with or without a reset."""


def _is_another_episode(start: Arrays, now: Arrays) -> bool:
    """Landmarks never move, so it is when every agent sees one of them well out of its place."""
    shifts = np.abs(landmarks_as_seen(now["state"]) - landmarks_as_seen(start["state"]))
    return bool((shifts.max((-2, -1)) > 0.1).all())


class SpreadReader:
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self.names = [f"agent_{number}" for number in range(config.agents)]
        self._start: Arrays | None = None
        self._is_first = True

    def reset(self, state: ArrayLike | None) -> None:
        if state is None and self._config.has_priors:
            raise InputError("this policy has priors, so reset needs env.state()")
        self._start = None if state is None else self._sensed(state, "the state")
        self._is_first = True

    def read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        raw, start = self._sensed(observations, "the observations"), self._start
        if start is None or _is_another_episode(start, raw):
            if self._config.has_priors:
                raise InputError(
                    "this policy has priors: begin each episode with reset(env.state())"
                )
            self._start = start = raw
            self._is_first = True
        first, self._is_first = self._is_first, False
        # All the truth that the policy gets is the start's.
        return start | {"observations": raw["observations"]}, first

    def _sensed(self, numbers: object, what: str) -> Arrays:
        agents = len(self.names)
        try:
            state = np.asarray_chkfinite(numbers, np.float32).reshape(1, agents, 6 * agents)
        except (TypeError, ValueError):
            raise InputError(
                f"{what} should be {agents} times {6 * agents} finite numbers"
            ) from None
        return sensed(state.copy(), self._config.fov)


class PongReader:
    def __init__(self, config: EnvConfig) -> None:
        self.names = ["paddle_0", "paddle_1"]
        self._pixels = config.pixels
        self._screens = ScreenReader()

    def reset(self, state: ArrayLike | None) -> None:
        self._screens.reset()

    def read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        screen = observations[0]  # both paddles see the same
        shape = pong.HEIGHT, pong.WIDTH, 3
        if not isinstance(screen, np.ndarray) or (screen.shape, screen.dtype) != (shape, np.uint8):
            raise InputError(f"an observation should be the game's screen: uint8, shaped {shape}")
        reading = self._screens.read(screen)
        if reading is None:
            raise InputError(
                'this is not the pong that was trained on: it needs render_mode="rgb_array", '
                f"cake_paddle=False and both paddle speeds at {pong.PADDLE_SPEED}"
            )
        state, first = reading
        raw = {"frame": pong.shrunk(screen)[None]} if self._pixels else {"state": state[None]}
        return raw, first


READERS: dict[str, Callable[[EnvConfig], Reader]] = {"spread": SpreadReader, "pong": PongReader}
