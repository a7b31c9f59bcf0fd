"""What all environments' animations share."""

import colorsys
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image
from rich.console import Console

from common.files import write_atomically

# Longer episodes skip steps, so that a file's size does not grow with the task.
MOST_FRAMES = 200
CAPTION_HEIGHT = 28
INK, GREY, PAPER = (45, 50, 60), (170, 178, 190), (250, 250, 247)


class Film(Protocol):
    """A recorded episode."""

    def frames(self) -> Iterator[Image.Image]: ...

    def play_in_terminal(self, console: Console) -> None:
        """Takes a few seconds. Does nothing where it does not fit, or no one is watching."""


def agent_colours(agents: int) -> np.ndarray:
    """Hues a golden ratio apart, so that neighbouring ids differ."""
    colours = [colorsys.hsv_to_rgb(agent * 0.618 % 1, 0.85, 0.85) for agent in range(agents)]
    return (255 * np.array(colours)).astype(np.uint8)


def gif_of(pictures: Iterable[Image.Image]) -> bytes:
    frames = [picture.quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures]
    durations = [700] + [80] * (len(frames) - 2) + [1500]
    content = io.BytesIO()
    frames[0].save(
        content, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return content.getvalue()


def write_gif(film: Film, path: Path) -> None:
    write_atomically(path, gif_of(film.frames()))
