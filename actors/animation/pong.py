"""A game of pong. Where frames are skipped, a trail shows the way that the ball took."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console

from actors.animation.gif import CAPTION_HEIGHT, GREY, INK, MOST_FRAMES, PAPER, agent_colours
from actors.envs import pong

_TRAIL_STEPS = 12


class PongFilm:
    def __init__(self, states: np.ndarray) -> None:
        """`states` [step, 6] from the start."""
        self._states = states

    def frames(self) -> Iterator[Image.Image]:
        steps, colours = len(self._states) - 1, agent_colours(2).tolist()
        centres = self._states[:, [pong.X, pong.Y]] + pong.BALL_SIDE // 2
        for step in np.linspace(0, steps, min(steps, MOST_FRAMES) + 1).astype(int):
            frame = Image.new("RGB", (pong.WIDTH, pong.HEIGHT + CAPTION_HEIGHT), "white")
            draw, (x, y, _, _, *tops) = ImageDraw.Draw(frame), self._states[step].tolist()
            draw.rectangle(_box(0, 0, pong.WIDTH, pong.HEIGHT), PAPER, GREY)
            draw.line(centres[max(0, step - _TRAIL_STEPS) : step + 1].ravel().tolist(), GREY, 2)
            draw.rectangle(_box(x, y, pong.BALL_SIDE, pong.BALL_SIDE), INK)
            for paddle, top in enumerate(tops):
                left, height = pong.PADDLE_LEFTS[paddle], pong.PADDLE_HEIGHTS[paddle]
                draw.rectangle(_box(left, top, pong.PADDLE_WIDTH, height), tuple(colours[paddle]))
            draw.text((6, pong.HEIGHT + 5), f"frame {step} of {steps}", INK, font_size=15)
            yield frame

    def play_in_terminal(self, console: Console) -> None:
        """A game is too long to watch at the end of every run."""


def _box(left: int, top: int, width: int, height: int) -> tuple[int, int, int, int]:
    return left, top, left + width - 1, top + height - 1
