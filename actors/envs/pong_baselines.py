"""Pong without learning."""

import numpy as np

from actors.envs import pong
from common.specs import Arrays


class Tracker:
    """Each paddle takes the move that ends nearest to the ball's next height."""

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        state = raw["state"]
        ball = state[:, pong.Y] + state[:, pong.SPEED_Y] + pong.BALL_SIDE / 2
        below = ball[:, None] - state[:, pong.PADDLE_TOPS :] - np.divide(pong.PADDLE_HEIGHTS, 2)
        move = np.where(below > 0, pong.DOWN, pong.UP)
        return np.where(np.abs(below) > pong.PADDLE_SPEED / 2, move, pong.STAY)


class Idle:
    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return np.full((len(first), 2), pong.STAY)
