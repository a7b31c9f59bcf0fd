"""Pong's network inputs: its state as numbers, or its frames as bits. The left paddle is first."""

import numpy as np

from actors.envs import pong
from common.specs import NOTHING, Arrays, ArraySpec, InputSpec, Screen

_EACH_PADDLE = ArraySpec("float32", (2, 8))
_TOWARDS = np.array([-1, 1])  # the direction in x of each paddle


def _from_each_paddle(state: np.ndarray) -> np.ndarray:
    """The state [world, 6] as each paddle would measure it, in units near 1."""
    x, y, speed_x, speed_y = (state[:, column, None] for column in range(pong.PADDLE_TOPS))
    tops = state[:, pong.PADDLE_TOPS :]
    heights = tops + np.divide(pong.PADDLE_HEIGHTS, 2) - pong.HEIGHT / 2
    ball_height = y + (pong.BALL_SIDE - pong.HEIGHT) / 2
    distance = np.where(_TOWARDS < 0, x, pong.WIDTH - pong.BALL_SIDE - x)
    features = (
        _TOWARDS,
        distance / (pong.WIDTH / 4) - 2,
        2 * np.exp(-distance / 30),  # the last few steps are the ones that count
        (speed_x + 0.5) * _TOWARDS / pong.BALL_SPEED,  # a half undoes the cut to whole pixels
        (speed_y + 0.5) / pong.BALL_SPEED,
        ball_height / (pong.HEIGHT / 2),
        heights / (pong.HEIGHT / 2),
        (ball_height - heights) / pong.PADDLE_HEIGHTS,
    )
    return np.stack(np.broadcast_arrays(*features), -1, dtype=np.float32)


class _Paddles:
    """Both paddles play every step, by id, and may make any move."""

    def __init__(self, observation: ArraySpec, worlds: int, screen: Screen | None = None) -> None:
        self.spec = InputSpec(2, len(pong.MOVES), observation, NOTHING, _EACH_PADDLE, screen)
        self._team = {
            "order": np.tile(np.arange(2, dtype=np.int16), (worlds, 1)),
            "alive": np.ones((worlds, 2), bool),
        }
        self._look = NOTHING.zeros(worlds), np.ones((worlds, len(pong.MOVES)), bool)

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._look

    def state(self, raw: Arrays) -> np.ndarray:
        return _from_each_paddle(raw["state"])


class PaddleStates(_Paddles):
    def __init__(self, worlds: int) -> None:
        super().__init__(_EACH_PADDLE, worlds)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        return self._team | {"observation": self.state(raw)}


class PlainState(_Paddles):
    """The six numbers themselves, from -1 to 1, for the paper's network."""

    _MIDDLE = np.insert(pong.OPENING_PLACES, pong.SPEED_X, [0, 0])
    _REACH = np.insert(pong.OPENING_PLACES, pong.SPEED_X, [pong.BALL_SPEED] * 2)

    def __init__(self, worlds: int) -> None:
        super().__init__(ArraySpec("float32", (6,)), worlds)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        scaled = (raw["state"] - self._MIDDLE) / self._REACH
        return self._team | {"observation": scaled.astype(np.float32)}


class PackedFrames(_Paddles):
    def __init__(self, stack: int, worlds: int) -> None:
        screen = Screen(pong.FRAME_SIDE, pong.FRAME_SIDE, stack, mirrored=(False, True))
        super().__init__(screen.packed, worlds, screen)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        lit = raw["frame"].reshape(len(first), -1) > 127
        return self._team | {"observation": np.packbits(lit, axis=1)}
