"""Records one coverage episode, and shows it as a GIF or in the terminal."""

import colorsys
import io
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console
from rich.live import Live
from rich.text import Text

from actors.envs.floor import Floor
from actors.evaluation import evaluation_seeds, play
from actors.tasks import CoverageTask, Player
from common.policy_files import write_atomically

# Longer episodes skip steps, so that a file's size does not grow with the task.
_MOST_FRAMES = 200
_PICTURE_SIDE, _CAPTION_HEIGHT = 480, 28
_WALL, _UNCOVERED, _CLEAR = (45, 50, 60), (170, 178, 190), (250, 250, 247)


@dataclass(frozen=True)
class Episode:
    floor: Floor
    paths: np.ndarray  # [step, robot, (row, column)], from the start

    @property
    def steps(self) -> int:
        return len(self.paths) - 1

    def grids(self, frames_per_step: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """A caption, cell colours [row, column, rgb] and robots' places, at evenly spaced times."""
        colours = np.full((*self.floor.shape, 3), _CLEAR, np.uint8)
        colours[self.floor.unflatten(self.floor.walls)] = _WALL
        uncovered = self.floor.unflatten(self.floor.to_cover).astype(bool)
        colours[uncovered] = _UNCOVERED
        trails = 255 - (255 - _robot_colours(self.floor.robots)) // 3
        painted = 0
        for now in np.linspace(0, self.steps, min(self.steps * frames_per_step, _MOST_FRAMES) + 1):
            step, part = int(now), now % 1
            for places in self.paths[painted : step + 1]:
                new = uncovered[*places.T]
                colours[*places[new].T] = trails[new]
                uncovered[*places.T] = False
            painted = step + 1
            places = (1 - part) * self.paths[step] + part * self.paths[math.ceil(now)]
            yield f"step {step} of {self.steps}, {uncovered.sum()} cells left", colours, places


def record_episode(task: CoverageTask, player: Player, seed: int) -> Episode:
    """The first episode of an evaluation with this seed."""
    env, controller, seeds = task.environment(1), player(1), evaluation_seeds(1, seed)
    env.reset(np.arange(1), seeds)
    positions = [env.observe()["positions"][0].copy()]
    positions += [env.observe()["positions"][0].copy() for _ in play(env, controller, seeds)]
    return Episode(task.floor, task.floor.rows_and_columns(np.array(positions)))


def _robot_colours(robots: int) -> np.ndarray:
    """Hues a golden ratio apart, so that neighbouring ids differ."""
    colours = [colorsys.hsv_to_rgb(robot * 0.618 % 1, 0.85, 0.85) for robot in range(robots)]
    return (255 * np.array(colours)).astype(np.uint8)


def write_gif(episode: Episode, path: Path) -> None:
    scale = _PICTURE_SIDE / max(episode.floor.shape)
    scale = math.ceil(scale) if scale > 1 else scale
    height, width = (math.ceil(side * scale) for side in episode.floor.shape)
    radius, robot_colours = max(2, 0.36 * scale), _robot_colours(episode.floor.robots).tolist()
    frames = []
    for caption, colours, places in episode.grids(max(1, min(8, 120 // episode.steps))):
        frame = Image.new("RGB", (max(width, 300), height + _CAPTION_HEIGHT), "white")
        frame.paste(Image.fromarray(colours).resize((width, height), Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(frame)
        for (y, x), colour in zip((places + 0.5) * scale, robot_colours, strict=True):
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), tuple(colour), _WALL)
        draw.text((6, height + 5), caption, _WALL, font_size=15)
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [700] + [80] * (len(frames) - 2) + [1500]
    content = io.BytesIO()
    frames[0].save(
        content, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    write_atomically(path, content.getvalue())


def play_in_terminal(episode: Episode, console: Console) -> None:
    """Takes a few seconds. Does nothing where the map does not fit, or no one is watching."""
    rows, columns = episode.floor.shape
    if not console.is_terminal or rows + 2 > console.height or 2 * columns > console.width:
        return
    robot_colours = _robot_colours(episode.floor.robots)
    with Live(console=console, auto_refresh=False) as live:
        for caption, colours, places in episode.grids(1):
            robots = dict(zip(map(tuple, places.round()), robot_colours, strict=True))
            picture = Text()
            for cell in np.ndindex(rows, columns):
                style = "on rgb({},{},{})".format(*colours[cell])
                if cell in robots:
                    style = "bold rgb({},{},{}) ".format(*robots[cell]) + style
                picture.append("()" if cell in robots else "  ", style)
                picture.append("\n" * (cell[1] == columns - 1))
            live.update(picture.append(caption), refresh=True)
            time.sleep(min(0.6, 4 / min(episode.steps, _MOST_FRAMES)))
