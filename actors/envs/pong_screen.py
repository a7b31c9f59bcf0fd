"""Reads pong's state off the real game's screen, which is all that the game publishes."""

import numpy as np

from actors.envs import pong


def _places(screen: np.ndarray) -> np.ndarray | None:
    """The ball's corner and the paddles' tops; None if the screen shows anything else."""
    lit, tops = screen[..., 0] > 127, []
    paddles = zip(pong.PADDLE_LEFTS, pong.PADDLE_HEIGHTS, pong.OPENING_PLACES[2:], strict=True)
    for left, height, opening in paddles:
        lane = lit[:, left : left + pong.PADDLE_WIDTH]
        # A ball that touches a paddle makes it look longer, but never by a whole move.
        reachable = range(opening % pong.PADDLE_SPEED, pong.HEIGHT - height + 1, pong.PADDLE_SPEED)
        top = next((top for top in reachable if lane[top : top + height].all()), None)
        if top is None:
            return None
        lane[top : top + height] = False
        tops.append(top)
    columns, rows = lit.any(0), lit.any(1)
    if max(columns.sum(), rows.sum()) > pong.BALL_SIDE:  # such as a cake paddle's other tiers
        return None
    # A ball that has left the screen can be out of sight; it reads as 0, 0.
    return np.array([columns.argmax(), rows.argmax(), *tops])


class ScreenReader:
    """The ball's speed is its last move. That is off only in a game's first frame and around
    a return, when the ball is 25 frames or more from the next paddle."""

    def __init__(self) -> None:
        self._state = np.zeros(6, np.int32)
        self._is_first = True

    def reset(self) -> None:
        self._is_first = True

    def read(self, screen: np.ndarray) -> tuple[np.ndarray, bool] | None:
        """The state, and whether a game has just begun. None if this is no screen of pong."""
        places = _places(screen)
        if places is None:
            return None
        before, state = self._state, np.zeros_like(self._state)
        state[pong.PLACES] = places
        moved = (state - before)[: pong.SPEED_X]
        # A ball can pass through the opening place in play, at its speed.
        is_served = (places == pong.OPENING_PLACES).all() and moved[0] != before[pong.SPEED_X]
        first = self._is_first or bool(is_served)
        if not first:
            state[pong.SPEED_X : pong.PADDLE_TOPS] = moved
            speed_y = before[pong.SPEED_Y]
            unhindered = before[pong.Y] + speed_y
            if not -1 <= unhindered <= pong.HEIGHT - pong.BALL_SIDE:
                state[pong.SPEED_Y] = -speed_y - 1
            elif unhindered == -1:  # cut towards zero, without a bounce
                state[pong.SPEED_Y] = speed_y
        self._state, self._is_first = state, False
        return state, first
