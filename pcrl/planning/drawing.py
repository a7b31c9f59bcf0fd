"""A plan on its map: one picture of the routes, and an animation of the robots."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from actors.animation.gif import GREY, INK, PAPER, agent_colours
from pcrl.planning.missions import Mission
from pcrl.verifying.areas import Areas

_UNKNOWN, _KEPT_OUT = (205, 208, 214), (190, 165, 220)
_MISSED, _UNREACHABLE = (255, 226, 150), (245, 160, 155)
_FRAMES = 60
_FOOTER = 30


class Drawing:
    def __init__(self, mission: Mission, paths: np.ndarray, areas: Areas | None) -> None:
        site = mission.site
        self._mission, self._paths = mission, paths
        rows, columns = (np.flatnonzero(site.maps.raster.free.any(axis)) for axis in (1, 0))
        corner = np.array([columns[0], rows[0]]) - 2
        self._corner = corner.clip(min=0)
        self._colours = _floor_colours(mission, areas)[
            self._corner[1] : rows[-1] + 3, self._corner[0] : columns[-1] + 3
        ]
        self._pixels = site.in_pixels(site.graph.places) - self._corner
        metres = site.maps.raster.resolution
        self._cell = site.lattice.pitch / metres if site.lattice else 1
        self._radius = site.space.radius / metres if site.space else 0.4
        self._inks = list(
            map(tuple, agent_colours(max(mission.robots) + 1)[mission.robots].tolist())
        )

    def picture(self, caption: str) -> bytes:
        side = max(self._colours.shape[:2])
        image, scale = self._floor(min(max(8 * side / self._cell, 1400), 4000))
        draw, width = ImageDraw.Draw(image), max(1, round(scale * self._cell / 5))
        for path, ink in zip(self._paths, self._inks, strict=True):
            line = self._pixels[path] * scale
            draw.line(line.ravel().tolist(), ink, width)
            draw.rectangle([*line[-1] - 1.2 * width, *line[-1] + 1.2 * width], ink)
        radius = max(self._radius * scale, 9)
        for robot, path, ink in zip(self._mission.robots, self._paths, self._inks, strict=True):
            start = self._pixels[path[0]] * scale
            draw.ellipse([*start - radius, *start + radius], ink, INK)
            draw.text(
                start.tolist(), str(robot), "white", anchor="mm", font_size=min(1.2 * radius, 60)
            )
        left, middle = 8.0, image.height - _FOOTER / 2
        keys = {"missed": _MISSED, "unreachable": _UNREACHABLE, "kept out": _KEPT_OUT}
        for name, colour in (keys | {"unknown": _UNKNOWN}).items():
            if (self._colours == colour).all(-1).any():
                draw.rectangle([left, middle - 7, left + 14, middle + 7], colour)
                draw.text((left + 20, middle), name, INK, anchor="lm", font_size=15)
                left += 40 + draw.textlength(name, font_size=15)
        draw.text((left, middle), caption, INK, anchor="lm", font_size=15)
        content = io.BytesIO()
        image.save(content, "PNG", compress_level=3)
        return content.getvalue()

    def frames(self) -> Iterator[Image.Image]:
        floor, scale = self._floor(640)
        trails, steps = ImageDraw.Draw(floor), self._paths.shape[1] - 1
        width, radius = max(1, round(0.8 * scale * self._cell)), max(self._radius * scale, 2.5)
        drawn = 0
        for step in np.linspace(0, steps, min(steps, _FRAMES) + 1).round().astype(int):
            lines = self._pixels[self._paths[:, drawn : step + 1]] * scale
            for line, ink in zip(lines, self._inks, strict=True):
                pale = tuple(255 - (255 - value) // 3 for value in ink)
                trails.line(line.ravel().tolist(), pale, width, "curve")
            frame, drawn = floor.copy(), max(step - 1, 0)
            draw = ImageDraw.Draw(frame)
            for place, ink in zip(lines[:, -1], self._inks, strict=True):
                draw.ellipse([*place - radius, *place + radius], ink, INK)
            draw.text((6, frame.height - _FOOTER + 6), f"step {step} of {steps}", INK, font_size=15)
            yield frame

    def _floor(self, side: float) -> tuple[Image.Image, float]:
        """The map above an empty footer, and its dots per pixel."""
        rows, columns = self._colours.shape[:2]
        scale = side / max(rows, columns)
        size = max(1, round(columns * scale)), max(1, round(rows * scale))
        sampling = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BOX
        image = Image.new("RGB", (max(size[0], round(side / 2)), size[1] + _FOOTER), "white")
        image.paste(Image.fromarray(self._colours).resize(size, sampling))
        draw, site = ImageDraw.Draw(image), self._mission.site
        for middle in (
            site.in_pixels(np.array(site.blocked, int).reshape(-1, 2)) - self._corner
        ) * scale:
            reach = max(self._radius, self._cell / 2) * scale
            draw.ellipse([*middle - reach, *middle + reach], _KEPT_OUT, INK)
        for stretch in self._mission.driven:
            line = (site.in_pixels(np.array(stretch)) - self._corner) * scale
            draw.line(line.ravel().tolist(), GREY, max(1, round(scale * self._cell / 8)))
        return image, scale


def _floor_colours(mission: Mission, areas: Areas | None) -> np.ndarray:
    """[row, column, rgb] of the map's pixels."""
    site = mission.site
    raster, mask = site.maps.raster, site.maps.keepout
    palette = np.array([_UNKNOWN, INK, PAPER, _KEPT_OUT, _MISSED, _UNREACHABLE], np.uint8)
    kinds = raster.occupied + 2 * raster.free.astype(np.uint8)
    if areas:
        kinds[areas.kept_out_pixels] = 3
        kinds[areas.missed_pixels], kinds[areas.unreachable_pixels] = 4, 5
    else:
        if mask:
            kinds[mask.occupied & raster.free] = 3
        kinds[*site.graph.places[mission.unreachable].T[::-1]] = 5
    return palette[kinds]
