"""Which pixels of a map are floor, by the rules of Nav2's map_server."""

import io
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image

from common.errors import InputError
from pcrl.planning.sources import Source

MAX_PIXELS = 1 << 26
_UNKNOWN = 205  # the grey that map savers write for unknown space


def rotation(yaw: float) -> np.ndarray:
    """Turns rows (x, y) counter-clockwise, as `points @ rotation`."""
    return np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])


@dataclass(frozen=True)
class Raster:
    free: np.ndarray  # [row from the top, column] bool
    occupied: np.ndarray  # what is neither is unknown
    resolution: float = 1.0
    origin: tuple[float, float] = (0.0, 0.0)  # of the bottom left corner
    yaw: float = 0.0

    @property
    def frame(self) -> tuple[object, ...]:
        """Equal for rasters whose pixels lie at the same places."""
        return self.free.shape, self.resolution, self.origin, self.yaw

    def may_overlap(self, other: Raster) -> bool:
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.free.shape[::-1]
        there = other.to_pixels(self.to_metres(corners))
        return bool((there.max(0) > 0).all() and (there.min(0) < other.free.shape[::-1]).all())

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Metres [..., (x, y)] to [..., (column, row)]. A pixel's top left corner is whole."""
        along = (points - self.origin) @ rotation(-self.yaw) / self.resolution
        return along * (1, -1) + (0, len(self.free))

    def to_metres(self, pixels: np.ndarray) -> np.ndarray:
        along = (pixels - (0, len(self.free))) * (1, -1) * self.resolution
        return along @ rotation(self.yaw) + self.origin


def raster_of(source: Source, grey_is_free: bool = False) -> Raster:
    keys, (grey, opaque) = source.keys(), _decoded(source)
    values = np.arange(256)
    if keys.mode == "raw":
        free, occupied = (values == 0)[grey], (values == 100)[grey]
    else:
        darkness = values / 255 if keys.negate else 1 - values / 255
        span = keys.occupied_thresh - keys.free_thresh
        # In scale mode, a cost that rounds to 100 is as much a wall.
        least_occupied = keys.occupied_thresh - 0.005 * max(span, 0) * (keys.mode == "scale")
        is_free = darkness <= keys.free_thresh
        # Many saved maps have a free_thresh of 0.25, which would open all that was never seen.
        is_known = grey_is_free | (values != (255 - _UNKNOWN if keys.negate else _UNKNOWN))
        free = (is_free & is_known)[grey] & opaque
        occupied = ((darkness >= least_occupied) & ~is_free & is_known)[grey] & opaque
    return Raster(free, occupied, keys.resolution, keys.origin[:2], keys.origin[2])


def _decoded(source: Source) -> tuple[np.ndarray, np.ndarray | bool]:
    """Each pixel's 8-bit grey, and whether it is opaque."""
    too_large = InputError(f"{source.name}: the image is over the limit of {MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image: Image.Image = Image.open(
                io.BytesIO(source.image or b""), formats=("PNG", "PPM", "BMP", "JPEG")
            )
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        opaque: np.ndarray | bool = True
        if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
            values = np.asarray(image, np.int32)
            opaque = values != image.info.get("transparency", -1)
            return ((values + 128) // 257).astype(np.uint8), opaque
        if image.has_transparency_data:
            image = image.convert("RGBA")
            opaque = np.asarray(image.getchannel("A")) == 255
        return np.asarray(image.convert("L")), opaque
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError, SyntaxError, ValueError:
        raise InputError(
            f"{source.name}: its image is damaged, or no PNG, PGM, BMP or JPEG"
        ) from None
