"""A coverage episode: robots paint the cells that they cover."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console
from rich.live import Live
from rich.text import Text

from actors.animation.gif import CAPTION_HEIGHT, GREY, INK, MOST_FRAMES, PAPER, agent_colours
from actors.envs.floor import Floor

_PICTURE_SIDE = 480


@dataclass(frozen=True)
class CoverageFilm:
    floor: Floor
    paths: np.ndarray  # [step, robot, (row, column)], from the start

    @property
    def steps(self) -> int:
        return len(self.paths) - 1

    def _grids(self, frames_per_step: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """A caption, cell colours [row, column, rgb] and robots' places, at evenly spaced times."""
        colours = np.full((*self.floor.shape, 3), PAPER, np.uint8)
        colours[self.floor.unflatten(self.floor.walls)] = INK
        uncovered = self.floor.unflatten(self.floor.to_cover).astype(bool)
        colours[uncovered] = GREY
        trails = 255 - (255 - agent_colours(self.floor.robots)) // 3
        painted = 0
        for now in np.linspace(0, self.steps, min(self.steps * frames_per_step, MOST_FRAMES) + 1):
            step, part = int(now), now % 1
            for places in self.paths[painted : step + 1]:
                new = uncovered[*places.T]
                colours[*places[new].T] = trails[new]
                uncovered[*places.T] = False
            painted = step + 1
            places = (1 - part) * self.paths[step] + part * self.paths[math.ceil(now)]
            yield f"step {step} of {self.steps}, {uncovered.sum()} cells left", colours, places

    def frames(self) -> Iterator[Image.Image]:
        scale = _PICTURE_SIDE / max(self.floor.shape)
        scale = math.ceil(scale) if scale > 1 else scale
        height, width = (math.ceil(side * scale) for side in self.floor.shape)
        radius, robot_colours = max(2, 0.36 * scale), agent_colours(self.floor.robots).tolist()
        for caption, colours, places in self._grids(max(1, min(8, 120 // max(1, self.steps)))):
            frame = Image.new("RGB", (max(width, 300), height + CAPTION_HEIGHT), "white")
            frame.paste(Image.fromarray(colours).resize((width, height), Image.Resampling.NEAREST))
            draw = ImageDraw.Draw(frame)
            for (y, x), colour in zip((places + 0.5) * scale, robot_colours, strict=True):
                draw.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(colour), INK)
            draw.text((6, height + 5), caption, INK, font_size=15)
            yield frame

    def play_in_terminal(self, console: Console) -> None:
        rows, columns = self.floor.shape
        if not console.is_terminal or rows + 2 > console.height or 2 * columns > console.width:
            return
        robot_colours = agent_colours(self.floor.robots)
        with Live(console=console, auto_refresh=False) as live:
            for caption, colours, places in self._grids(1):
                robots = dict(zip(map(tuple, places.round()), robot_colours, strict=True))
                picture = Text()
                for cell in np.ndindex(rows, columns):
                    style = "on rgb({},{},{})".format(*colours[cell])
                    if cell in robots:
                        style = "bold rgb({},{},{}) ".format(*robots[cell]) + style
                    picture.append("()" if cell in robots else "  ", style)
                    picture.append("\n" * (cell[1] == columns - 1))
                live.update(picture.append(caption), refresh=True)
                time.sleep(min(0.6, 4 / min(self.steps, MOST_FRAMES)))
