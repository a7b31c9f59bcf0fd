"""A map's files, read once and kept whole, so that a plan can carry them."""

import base64
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from common.errors import InputError, near_match, plain_reason
from common.files import read_text
from common.maps import MAX_MAP_BYTES, PICTURES, ROS_MAPS, TASKS

_MAX_YAML_BYTES = 1 << 20
_MAX_IMAGE_BYTES = 256 << 20


class MapServerKeys(BaseModel):
    """The YAML file of ROS's map_server."""

    model_config = ConfigDict(allow_inf_nan=False)

    image: str = Field(min_length=1)
    resolution: float = Field(ge=1e-4, le=1e3)
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, mode: Any) -> Any:
        return mode.lower() if isinstance(mode, str) else mode

    @field_validator("origin")
    @classmethod
    def _keeps_micrometres(cls, origin: tuple[float, ...]) -> tuple[float, ...]:
        if max(map(abs, origin)) > 1e7:
            raise ValueError("should be within 10,000 km of zero")
        return origin


@dataclass(frozen=True)
class Source:
    """Text alone is a grid map, and an image alone a plain picture. Both are a ROS map."""

    path: Path | None
    text: str | None = None
    image: bytes | None = None
    resolution: float | None = None  # of a plain picture

    @property
    def name(self) -> str:
        return str(self.path or "the map")

    @property
    def is_metric(self) -> bool:
        return self.image is not None and (self.text is not None or self.resolution is not None)

    def keys(self) -> MapServerKeys:
        if self.text is not None:
            return _map_server_keys(self.text, self.name)
        return MapServerKeys(
            image="-",
            resolution=self.resolution or 1,
            origin=(0, 0, 0),
            negate=False,
            occupied_thresh=0.65,
            free_thresh=0.196,
        )

    def files(self) -> list[Path]:
        if self.path and self.text and self.image:
            return [self.path, self.path.parent / self.keys().image]
        return [self.path] if self.path else []

    def stored(self, folder: Path) -> dict[str, Any]:
        return {
            "path": self.path
            and os.path.relpath(self.path.parent.resolve() / self.path.name, folder.resolve()),
            "text": self.text,
            "image": self.image and base64.b64encode(zlib.compress(self.image)).decode(),
            "resolution": self.resolution,
        }


def restored(stored: dict[str, Any], folder: Path) -> Source:
    """From a plan that has been verified."""
    path, image = stored.get("path"), stored.get("image")
    return Source(
        Path(os.path.normpath(folder.resolve() / path)) if path else None,
        stored.get("text"),
        zlib.decompress(base64.b64decode(image)) if image else None,
        stored.get("resolution"),
    )


def read_map(name: str, resolution: float | None) -> Source:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if path.suffix.lower() in PICTURES:
        return Source(path, image=_read_image(path), resolution=resolution)
    if resolution is not None:
        raise InputError(f"--resolution is for a plain picture, and {path} is none")
    if path.suffix.lower() in ROS_MAPS:
        return read_ros_map(path)
    if os.path.exists(path):  # noqa: PTH110 (pathlib's raises for a long name)
        return Source(path, read_text(path, MAX_MAP_BYTES))
    if name not in TASKS:
        raise InputError(f"no file or built-in task {path}{near_match(name, TASKS)}")
    return Source(None, read_text(TASKS[name], MAX_MAP_BYTES))


def read_ros_map(path: Path) -> Source:
    if path.suffix.lower() in PICTURES:
        raise InputError(f"{path}: give the YAML file that names this image")
    text = read_text(path, _MAX_YAML_BYTES)
    return Source(path, text, _read_image(path.parent / _map_server_keys(text, str(path)).image))


def _read_image(path: Path) -> bytes:
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{path}: no such image")
    if path.stat().st_size > _MAX_IMAGE_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_IMAGE_BYTES >> 20} MiB")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _map_server_keys(text: str, name: str) -> MapServerKeys:
    try:
        # All values stay text for pydantic: PyYAML's own rules take 5e-2 for no number.
        # Nor does it take a tab for a space, as map_server does.
        loaded = yaml.load(text.expandtabs(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{name}: not YAML: {' '.join(str(error).split()):.200}") from None
    if not isinstance(loaded, dict):
        raise InputError(f"{name}: should hold map_server's keys, such as image and resolution")
    try:
        return MapServerKeys.model_validate({key.lower(): value for key, value in loaded.items()})
    except ValidationError as error:
        first = error.errors()[0]
        reason = plain_reason(first["msg"])
        if first["type"] == "missing":
            reason = "is missing" if len(first["loc"]) == 1 else "should be x, y and yaw"
        raise InputError(f"{name}: {first['loc'][0]} {reason}") from None
