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
_FAILED = 0, 0, 0


@dataclass(frozen=True)
class CoverageFilm:
    walls: np.ndarray  # [row, column] bool
    to_cover: np.ndarray  # [row, column]
    paths: np.ndarray  # [step, robot, (row, column)], from the start
    working: np.ndarray | None = None  # [step, robot], where robots can fail

    @classmethod
    def on_floor(cls, floor: Floor, to_cover: np.ndarray, positions: np.ndarray) -> CoverageFilm:
        """`to_cover` is [cell], and `positions` [step, robot]."""
        planes = floor.unflatten(floor.walls), floor.unflatten(to_cover)
        return cls(*planes, floor.rows_and_columns(positions))

    @property
    def steps(self) -> int:
        return len(self.paths) - 1

    def _grids(self, frames_per_step: int) -> Iterator[tuple[str, np.ndarray, np.ndarray, list]]:
        """At evenly spaced times: a caption, cell colours, and the robots' places and colours."""
        colours = np.full((*self.walls.shape, 3), PAPER, np.uint8)
        colours[self.walls] = INK
        uncovered = self.to_cover.astype(bool)
        colours[uncovered] = GREY
        robots = agent_colours(self.paths.shape[1])
        trails = 255 - (255 - robots) // 3
        painted = 0
        for now in np.linspace(0, self.steps, min(self.steps * frames_per_step, MOST_FRAMES) + 1):
            step, part = int(now), now % 1
            for places in self.paths[painted : step + 1]:
                new = uncovered[*places.T]
                colours[*places[new].T] = trails[new]
                uncovered[*places.T] = False
            painted = step + 1
            places = (1 - part) * self.paths[step] + part * self.paths[math.ceil(now)]
            caption = f"step {step} of {self.steps}, {uncovered.sum()} cells left"
            if self.working is not None and not self.working[step].all():
                robots[~self.working[step]] = _FAILED
                caption += f", {np.count_nonzero(~self.working[step])} failed"
            yield caption, colours, places, robots.tolist()

    def frames(self) -> Iterator[Image.Image]:
        scale = _PICTURE_SIDE / max(self.walls.shape)
        scale = math.ceil(scale) if scale > 1 else scale
        height, width = (math.ceil(side * scale) for side in self.walls.shape)
        radius, frames_per_step = max(2, 0.36 * scale), max(1, min(8, 120 // max(1, self.steps)))
        for caption, colours, places, robot_colours in self._grids(frames_per_step):
            frame = Image.new("RGB", (max(width, 300), height + CAPTION_HEIGHT), "white")
            frame.paste(Image.fromarray(colours).resize((width, height), Image.Resampling.NEAREST))
            draw = ImageDraw.Draw(frame)
            for (y, x), colour in zip((places + 0.5) * scale, robot_colours, strict=True):
                draw.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(colour), INK)
            draw.text((6, height + 5), caption, INK, font_size=15)
            yield frame

    def play_in_terminal(self, console: Console) -> None:
        rows, columns = self.walls.shape
        if not console.is_terminal or rows + 2 > console.height or 2 * columns > console.width:
            return
        with Live(console=console, auto_refresh=False) as live:
            for caption, colours, places, robot_colours in self._grids(1):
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
