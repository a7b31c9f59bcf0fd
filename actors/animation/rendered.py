"""An episode of a user's environment, as its own `render` draws it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console

from actors.animation.gif import MOST_FRAMES
from common.errors import InputError

_MOST_SIDE, _LEAST_SIDE = 480, 240


class RenderedFilm:
    def __init__(self) -> None:
        self._frames: list[Image.Image] = []
        self._steps, self._stride = 0, 1

    def shoot(self, env: Any) -> None:
        """Call at every step. The longer the episode, the fewer of them are drawn."""
        if self._steps % self._stride == 0:
            self._frames.append(_fitted(env.render()))
        self._steps += 1
        if len(self._frames) > MOST_FRAMES:
            self._frames, self._stride = self._frames[::2], 2 * self._stride

    def frames(self) -> Iterator[Image.Image]:
        return iter(self._frames)

    def play_in_terminal(self, console: Console) -> None:
        """Characters are too coarse for a picture of unknown content."""


def _fitted(pixels: Any) -> Image.Image:
    if not isinstance(pixels, np.ndarray) or pixels.ndim not in (2, 3):
        raise InputError("render() returns no picture")
    frame = Image.fromarray(pixels.astype(np.uint8)).convert("RGB")
    if (scale := _LEAST_SIDE // max(frame.size)) > 1:
        return frame.resize((frame.width * scale, frame.height * scale), Image.Resampling.NEAREST)
    frame.thumbnail((_MOST_SIDE, _MOST_SIDE))
    return frame
