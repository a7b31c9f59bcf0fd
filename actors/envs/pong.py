"""PettingZoo's cooperative pong with the paper's settings, as a batched kernel.

The real ball has a fractional speed v, but its place is cut to whole pixels at every step. So
it moves by floor(v), and after a bounce by floor(-v) = -floor(v) - 1: integers are exact.
"""

import numba
import numpy as np

from actors.envs.base import Outcome
from common.env_config import EnvConfig
from common.specs import Arrays

WIDTH, HEIGHT = 480, 280
BALL_SIDE, BALL_SPEED = 10, 9
PADDLE_WIDTH, PADDLE_SPEED = 10, 28
PADDLE_HEIGHTS, PADDLE_LEFTS = (40, 50), (0, WIDTH - PADDLE_WIDTH)
MISS_REWARD = -100
# In training a miss costs 1. A frame cannot tell a near miss from a near hit, so those cost too.
_OVERHANG_COST = 0.5
MOVES = ("stay", "up", "down")
STAY, UP, DOWN = range(3)
FRAME_SIDE = 84

# A state: the ball's top left corner and its pixels a step, then each paddle's top.
X, Y, SPEED_X, SPEED_Y, PADDLE_TOPS = range(5)
PLACES = [X, Y, PADDLE_TOPS, PADDLE_TOPS + 1]
OPENING_PLACES = np.array([WIDTH - BALL_SIDE, *(HEIGHT - np.r_[BALL_SIDE, PADDLE_HEIGHTS])]) // 2


def _serve_angles() -> np.ndarray:
    """The real game serves at 10 to 65 degrees from level. This is one angle for each distinct
    whole-pixel velocity in that range."""
    low, high = np.radians([10, 65])
    whole = np.arange(BALL_SPEED) / BALL_SPEED
    edges = np.unique(np.r_[low, high, np.arccos(whole), np.arcsin(whole)].clip(low, high))
    angles = (edges[:-1] + edges[1:]) / 2
    return np.sort(np.r_[angles, np.pi - angles, np.pi + angles, 2 * np.pi - angles])


SERVE_ANGLES = _serve_angles()
STARTS = len(SERVE_ANGLES)
_SERVES = np.floor(BALL_SPEED * np.c_[np.cos(SERVE_ANGLES), np.sin(SERVE_ANGLES)])


def start_of(seeds: np.ndarray) -> np.ndarray:
    return seeds % np.uint64(STARTS)


@numba.njit(cache=True)
def _move_paddle(state: np.ndarray, paddle: int, action: int) -> None:
    top = state[PADDLE_TOPS + paddle] + PADDLE_SPEED * ((action == DOWN) - (action == UP))
    if 0 <= top <= HEIGHT - PADDLE_HEIGHTS[paddle]:  # else the move is refused, not clipped
        state[PADDLE_TOPS + paddle] = top


@numba.njit(cache=True)
def _move_ball(state: np.ndarray) -> None:
    for place, speed in ((X, SPEED_X), (Y, SPEED_Y)):
        moved = state[place] + state[speed]
        state[place] = moved + (moved < 0)  # the cut is towards zero
    if not 0 <= state[Y] <= HEIGHT - BALL_SIDE:
        state[Y] = min(max(state[Y], 0), HEIGHT - BALL_SIDE)
        state[SPEED_Y] = -state[SPEED_Y] - 1


@numba.njit(cache=True)
def _bounce_off_paddle(state: np.ndarray, paddle: int) -> float:
    """Returns the share of a returned ball that overhung the paddle's end."""
    left, top = PADDLE_LEFTS[paddle], state[PADDLE_TOPS + paddle]
    bottom, y, speed_y = top + PADDLE_HEIGHTS[paddle], state[Y], state[SPEED_Y]
    if not (left - BALL_SIDE < state[X] < left + PADDLE_WIDTH and top - BALL_SIDE < y < bottom):
        return 0.0
    state[X] = left - BALL_SIDE if paddle else PADDLE_WIDTH
    if (state[SPEED_X] >= 0) == (paddle == 1):
        state[SPEED_X] = -state[SPEED_X] - 1
    # A ball that came over an end of the paddle bounces off that end too.
    if speed_y >= 0 and y - speed_y <= top:
        state[Y], state[SPEED_Y] = top - BALL_SIDE, -speed_y - 1
    elif speed_y < 0 and y + BALL_SIDE - speed_y > bottom:
        state[Y], state[SPEED_Y] = bottom - 1, -speed_y - 1
    return max(top - y, y + BALL_SIDE - bottom, 0) / BALL_SIDE


@numba.njit(cache=True)
def _step(
    states: np.ndarray, actions: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns whether each world's ball has left the screen, and its overhang in a return."""
    missed, overhang = np.zeros(len(states), np.bool_), np.zeros(len(states))
    for world in range(len(states)):
        if active[world]:
            state = states[world]
            for paddle in range(2):
                _move_paddle(state, paddle, actions[world, paddle])
            _move_ball(state)
            missed[world] = not 0 <= state[X] <= WIDTH - BALL_SIDE
            if not missed[world]:
                overhang[world] = _bounce_off_paddle(state, int(state[X] > WIDTH // 2))
    return missed, overhang


def shrunk(screen: np.ndarray) -> np.ndarray:
    """The real game's screen [row, column, colour] as a frame: each of the frame's pixels is
    the one under its centre, in grey."""
    centres = 2 * np.arange(FRAME_SIDE) + 1
    rows, columns = (centres * side // (2 * FRAME_SIDE) for side in (HEIGHT, WIDTH))
    return screen[rows[:, None], columns, 0]  # the game draws in white alone


@numba.njit(cache=True)
def _centres_before(edge: int, side: int) -> int:
    """How many of a frame's pixel centres lie before an edge on a screen this long."""
    return min(max((2 * FRAME_SIDE * edge + side - 1) // (2 * side), 0), FRAME_SIDE)


@numba.njit(cache=True)
def _fill(frame: np.ndarray, left: int, top: int, width: int, height: int) -> None:
    columns = range(_centres_before(left, WIDTH), _centres_before(left + width, WIDTH))
    for row in range(_centres_before(top, HEIGHT), _centres_before(top + height, HEIGHT)):
        for column in columns:
            frame[row, column] = 255


@numba.njit(cache=True)
def _draw(states: np.ndarray, frames: np.ndarray) -> None:
    """Gives what `shrunk` makes of the real screen, without drawing that screen."""
    for world in range(len(states)):
        state, frame = states[world], frames[world]
        _fill(frame, state[X], state[Y], BALL_SIDE, BALL_SIDE)
        for paddle in range(2):
            top = state[PADDLE_TOPS + paddle]
            _fill(frame, PADDLE_LEFTS[paddle], top, PADDLE_WIDTH, PADDLE_HEIGHTS[paddle])


class Pong:
    def __init__(self, config: EnvConfig, worlds: int) -> None:
        self.states = np.zeros((worlds, 6), np.int32)
        self._frames = np.zeros((worlds * config.pixels, FRAME_SIDE, FRAME_SIDE), np.uint8)
        self._time_limit = config.pong_steps
        self._survived = np.zeros(worlds, np.int64)

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self.states[worlds[:, None], PLACES] = OPENING_PLACES
        self.states[worlds, SPEED_X:PADDLE_TOPS] = _SERVES[start_of(seeds)]
        self._survived[worlds] = 0

    def observe(self) -> Arrays:
        if not self._frames.size:
            return {"state": self.states}
        self._frames.fill(0)
        _draw(self.states, self._frames)
        return {"state": self.states, "frame": self._frames}

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        missed, overhang = _step(self.states, actions, active)
        in_play = active & ~missed
        self._survived += in_play
        timed_out = in_play & (self._survived == self._time_limit)
        shaped = -(missed + _OVERHANG_COST * overhang)
        return Outcome(np.where(missed, float(MISS_REWARD), in_play), shaped, missed, timed_out)

    def measures(self) -> Arrays:
        return {"completed": self._survived == self._time_limit}
