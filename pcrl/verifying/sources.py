"""Decodes the maps and masks that a plan embeds."""

import base64
import io
import warnings
import zlib
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import yaml
from PIL import Image
from pydantic import BeforeValidator, Field

from common.errors import InputError
from pcrl.verifying.geometry import Frame
from pcrl.verifying.schema import Record, Source, parsed

MOST_IMAGE_BYTES = 256 << 20
MOST_PIXELS = 2**26
MOST_YAML_CHARACTERS = 1 << 20

Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Mode = Annotated[
    Literal["trinary", "scale", "raw"],
    BeforeValidator(lambda mode: mode.lower() if isinstance(mode, str) else mode),
]


class Shading(Record):
    """How grey levels are read."""

    negate: bool | int
    occupied_thresh: float
    free_thresh: float
    mode: Mode = "trinary"


class RosMap(Shading):
    image: str = Field(min_length=1)
    resolution: float = Field(ge=1e-5, le=1e6)
    origin: tuple[Coordinate, Coordinate, Coordinate]


PLAIN = Shading(negate=False, occupied_thresh=0.65, free_thresh=0.196)


@dataclass(frozen=True)
class Raster:
    """Flags by [row from the top, column]. Unknown pixels are neither free nor occupied."""

    free: np.ndarray
    occupied: np.ndarray
    to_cover: np.ndarray
    frame: Frame | None  # None without a scale in metres


def decode(source: Source, name: str, grey_is_free: bool) -> Raster:
    try:
        if source.image is not None:
            return _picture(source, unpack(source.image), grey_is_free)
        if source.text is None:
            raise InputError("holds neither text nor an image")
        return _characters(source.text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def unpack(image: str) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(image), MOST_IMAGE_BYTES + 1)
    except ValueError, zlib.error:
        raise InputError("the embedded image is damaged") from None
    if len(data) > MOST_IMAGE_BYTES:
        raise InputError(f"the embedded image is larger than {MOST_IMAGE_BYTES >> 20} MiB")
    if not inflater.eof:
        raise InputError("the embedded image is cut short")
    return data


def parse_ros(text: str) -> RosMap:
    if len(text) > MOST_YAML_CHARACTERS:
        raise InputError("too long for a ROS map's YAML")
    try:
        # This loader leaves every value as text. The others take 5e-2 for a word.
        keys = yaml.load(text.replace("\t", " "), yaml.BaseLoader)
    except yaml.YAMLError, ValueError, OverflowError, RecursionError:
        raise InputError("not valid YAML") from None
    if not isinstance(keys, dict):
        raise InputError("not a ROS map's YAML")
    return parsed(RosMap, {key.lower(): value for key, value in keys.items()})


def _characters(text: str) -> Raster:
    lines = [line.strip() for line in text.upper().split("\n") if line.strip()]
    to_cover, clear, walls = ".", "-R0123456789", "@"
    header = None
    if "MAP" in lines[:4]:
        end = lines.index("MAP")
        header = {words[0]: words[-1].lstrip("0") for words in map(str.split, lines[:end])}
        lines, to_cover, clear, walls = lines[end + 1 :], ".GS", "", "@OTW"
    if len(set(map(len, lines))) != 1:
        raise InputError("its rows differ in length" if lines else "it has no rows")
    size = {"HEIGHT": str(len(lines)), "WIDTH": str(len(lines[0]))}
    if header is not None and not size.items() <= header.items():
        raise InputError("its size is not the one in its header")
    joined = "".join(lines)
    if strange := set(joined) - set(to_cover + clear + walls):
        raise InputError(f"unknown character {min(strange)!r}")
    codes = np.frombuffer(joined.encode(), np.uint8).reshape(len(lines), -1)
    wall = np.isin(codes, list(walls.encode()))
    return Raster(~wall, wall, np.isin(codes, list(to_cover.encode())), None)


def _picture(source: Source, data: bytes, grey_is_free: bool) -> Raster:
    shading, resolution, (x, y, yaw) = PLAIN, source.resolution, (0.0, 0.0, 0.0)
    if source.text is not None:
        shading = ros = parse_ros(source.text)
        resolution, (x, y, yaw) = ros.resolution, ros.origin
    grey, opaque = _pixels(data)
    free, occupied = (levels[grey] for levels in _levels(shading, grey_is_free))
    if shading.mode != "raw":
        free &= opaque
        occupied &= opaque
    frame = None
    if resolution is not None:
        unit = complex(resolution * np.exp(1j * yaw))
        # ROS gives the bottom left corner; a frame begins at the top left pixel's centre.
        frame = Frame(complex(x, y) + unit * complex(0.5, len(grey) - 0.5), unit)
    return Raster(free, occupied, free, frame)


def _levels(shading: Shading, grey_is_free: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which of the 256 grey levels are free, and which are occupied."""
    level = np.arange(256)
    if shading.mode == "raw":
        return level == 0, level == 100
    darkness = level / 255 if shading.negate else 1 - level / 255
    low, high = shading.free_thresh, shading.occupied_thresh
    free, occupied = darkness <= low, darkness >= high
    if shading.mode == "scale" and high > low:
        occupied |= np.rint(100 * (darkness - low) / (high - low)) == 100
    known = grey_is_free | (level != (50 if shading.negate else 205))
    return free & known, occupied & ~free & known


def _pixels(data: bytes) -> tuple[np.ndarray, np.ndarray | bool]:
    """An image's 8-bit grey, and where it is fully opaque."""
    too_large = InputError(f"the image has more than {MOST_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=["PPM", "PNG", "BMP", "JPEG"])
        if image.width * image.height > MOST_PIXELS:
            raise too_large
        if image.mode.startswith("I"):
            deep = np.asarray(image).astype(np.int32)
            opaque = deep != image.info.get("transparency", -1)
            return ((deep + 128) // 257).astype(np.uint8), opaque
        if not image.has_transparency_data:
            return np.asarray(image.convert("L")), True
        coloured = image.convert("RGBA")
        return np.asarray(coloured.convert("L")), np.asarray(coloured.getchannel("A")) == 255
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError, ValueError, SyntaxError, EOFError:
        raise InputError("the image is not a whole PGM, PNG, BMP or JPEG file") from None
