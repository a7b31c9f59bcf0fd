"""Checkpoint files: tensors in safetensors, with the config and counters in its metadata."""

import base64
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from common.config import Config
from common.errors import InputError
from common.schema import flatten, validate
from common.specs import Arrays

FORMAT = 1
MAX_FROZEN_BYTES = 16 << 20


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


def load_trained(run: Path, which: str = "latest") -> Checkpoint:
    checkpoint = load_checkpoint(checkpoint_path(run, which))
    if checkpoint.state.get("counters", {}).get("updates") == 0:
        raise InputError(f"{run} has saved no update yet")
    return checkpoint


def freeze(run: Path) -> str:
    """A run's config and latest network as text, to travel inside another run's config."""
    checkpoint = load_trained(run)
    config = np.frombuffer(json.dumps(checkpoint.config.model_dump()).encode(), np.uint8)
    content = safetensors.numpy.save(checkpoint.parts["network"] | {"config": config})
    if len(content) > MAX_FROZEN_BYTES:
        raise InputError(f"{run}: a frozen run may take {MAX_FROZEN_BYTES >> 20} MiB at most")
    return base64.b64encode(content).decode()


def thaw(text: str) -> tuple[Config, Arrays]:
    try:
        weights = safetensors.numpy.load(base64.b64decode(text))
        config = flatten(json.loads(weights.pop("config").tobytes()))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"env.frozen is damaged ({error})") from None
    return validate(Config, config, source="env.frozen"), weights
