"""A spread episode, with a panel for each agent: its beliefs as rings, beside the truth."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw
from rich.console import Console

from actors.animation.gif import CAPTION_HEIGHT, GREY, INK, MOST_FRAMES, PAPER, agent_colours
from actors.conventions.beliefs import Beliefs
from actors.envs.spread import DIAMETER, sensed, teammate_ids, teammate_offsets
from common.specs import Arrays

_PANEL_SIDE, _MOST_PANELS, _PANELS_IN_A_ROW = 300, 9, 3
_LANDMARK_RADIUS = 0.04


class SpreadFilm:
    def __init__(self, states: np.ndarray, fov: float, beliefs: Beliefs | None) -> None:
        """`states` [step, agent, 6N] from the start, and new beliefs for one world."""
        self._truth, self._fov = sensed(states, fov), fov
        self._colours = [tuple(colour) for colour in agent_colours(states.shape[1]).tolist()]
        self._reach = max(1.0, float(np.abs(self._truth["positions"]).max())) + DIAMETER
        self._panels = 1 if fov == math.inf else min(states.shape[1], _MOST_PANELS)
        self.believed = self._replay_beliefs(beliefs)
        """[step, believer, subject, 2]; NaN where an agent has no belief."""

    def _replay_beliefs(self, beliefs: Beliefs | None) -> np.ndarray:
        positions = self._truth["positions"]
        steps, agents, _ = positions.shape
        believed = np.full((steps, self._panels, agents, 2), np.nan)
        for step in range(steps):
            raw: Arrays = {name: array[step : step + 1] for name, array in self._truth.items()}
            if beliefs:
                beliefs.update(raw, np.array([step == 0]))
                believed[step] = beliefs.places[0, : self._panels]
                continue
            seen = teammate_offsets(raw["observations"])[0].any(-1)
            for agent, teammates in enumerate(teammate_ids(agents)[: self._panels]):
                known = [agent, *teammates[seen[agent]]]
                believed[step, agent, known] = positions[step, known]
        return believed

    def frames(self) -> Iterator[Image.Image]:
        steps = len(self.believed) - 1
        columns = min(self._panels, _PANELS_IN_A_ROW)
        height = math.ceil(self._panels / columns) * _PANEL_SIDE
        for step in np.linspace(0, steps, min(steps, MOST_FRAMES) + 1).astype(int):
            frame = Image.new("RGB", (columns * _PANEL_SIDE, height + CAPTION_HEIGHT), "white")
            for agent in range(self._panels):
                row, column = divmod(agent, columns)
                frame.paste(self._panel(step, agent), (column * _PANEL_SIDE, row * _PANEL_SIDE))
            caption = f"step {step} of {steps}; disc: truth, ring: belief"
            ImageDraw.Draw(frame).text((6, height + 5), caption, INK, font_size=15)
            yield frame

    def _pixel(self, point: np.ndarray) -> tuple[float, float]:
        x, y = point / self._reach
        return _PANEL_SIDE * (1 + x) / 2, _PANEL_SIDE * (1 - y) / 2

    def _box(self, centre: np.ndarray, radius: float) -> list[tuple[float, float]]:
        corner = np.array([-radius, radius])
        return [self._pixel(centre + corner), self._pixel(centre - corner)]

    def _panel(self, step: int, believer: int) -> Image.Image:
        panel = Image.new("RGB", (_PANEL_SIDE, _PANEL_SIDE), PAPER)
        draw = ImageDraw.Draw(panel, "RGBA")
        positions, own_colour = self._truth["positions"][step], self._colours[believer]
        if 0 < self._fov < 2 * self._reach:
            draw.rectangle(self._box(positions[believer], self._fov), (*own_colour, 24), GREY)
        for agent, colour in enumerate(self._colours):
            truth, belief = positions[agent], self.believed[step, believer, agent]
            opacity = 255 if agent == believer or self._fov == math.inf else 90
            draw.ellipse(self._box(truth, DIAMETER / 2), (*colour, opacity))
            if np.isfinite(belief).all():
                draw.line([self._pixel(truth), self._pixel(belief)], colour)
                draw.ellipse(self._box(belief, DIAMETER / 2), outline=colour, width=2)
        for landmark in self._truth["landmarks"][step]:
            draw.ellipse(self._box(landmark, _LANDMARK_RADIUS), INK)
        draw.rectangle((0, 0, _PANEL_SIDE - 1, _PANEL_SIDE - 1), outline=GREY)
        if self._fov < math.inf:
            draw.text((6, 4), f"agent {believer}", own_colour, font_size=15)
        return panel

    def play_in_terminal(self, console: Console) -> None:
        """Characters are too coarse for spread."""
