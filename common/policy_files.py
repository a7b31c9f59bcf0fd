"""Checkpoint files: tensors in safetensors, with the config and counters in its metadata."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from common.config import Config
from common.errors import InputError
from common.schema import flatten, validate
from common.specs import Arrays

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    parts: dict[str, Arrays]  # "network" always; the latest also has what resuming needs
    state: dict[str, Any]


def checkpoint_path(run: Path, which: str) -> Path:
    return run / f"{which}.safetensors"


def check_format(version: object, path: Path) -> None:
    if version != FORMAT:
        raise InputError(f"{path}: format {version}, but this release reads format {FORMAT}")


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or power cut, the path holds either the old content or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{part}/{name}": array
        for part, arrays in checkpoint.parts.items()
        for name, array in arrays.items()
    }
    record = {"format": FORMAT, "config": checkpoint.config.model_dump(), "state": checkpoint.state}
    write_atomically(path, safetensors.numpy.save(tensors, {"pcrl": json.dumps(record)}))


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint")
    parts: dict[str, Arrays] = {}
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["pcrl"])
            check_format(record["format"], path)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key)
        config = validate(Config, flatten(record["config"]), source=str(path))
        return Checkpoint(config, parts, record["state"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a pcrl checkpoint ({error})") from None
