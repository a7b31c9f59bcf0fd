"""Checkpoint files: tensors in safetensors, with the config and counters in its metadata."""

import base64
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from common.config import Config
from common.config_files import SHIPPED
from common.errors import InputError
from common.files import write_atomically
from common.schema import flatten, validate
from common.specs import Arrays

FORMAT = 1
MAX_FROZEN_BYTES = 16 << 20
_DAMAGE = (
    safetensors.SafetensorError,
    AttributeError,
    KeyError,
    RecursionError,
    TypeError,
    ValueError,
)


class DamagedCheckpoint(InputError):
    """The file is not as it was written."""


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


def flat_parts(parts: dict[str, Arrays]) -> Arrays:
    return {f"{part}/{name}": one for part, arrays in parts.items() for name, one in arrays.items()}


def nested_parts(tensors: Arrays) -> dict[str, Arrays]:
    parts: dict[str, Arrays] = {}
    for key, array in tensors.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = array
    return parts


def _checksum(record: str, tensors: Arrays) -> str:
    checksum = zlib.crc32(record.encode())
    for name, array in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return str(checksum)


def checkpoint_bytes(checkpoint: Checkpoint) -> bytes:
    tensors, config = flat_parts(checkpoint.parts), checkpoint.config.model_dump()
    record = json.dumps({"format": FORMAT, "config": config, "state": checkpoint.state})
    return safetensors.numpy.save(tensors, {"pcrl": record, "crc32": _checksum(record, tensors)})


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    write_atomically(path, checkpoint_bytes(checkpoint))


def load_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (no dict)
        # The first releases wrote no checksum.
        if "crc32" in metadata and metadata["crc32"] != _checksum(metadata["pcrl"], tensors):
            raise ValueError("its checksum does not match")
        record = json.loads(metadata["pcrl"])
        check_format(record["format"], path)
        config = validate(Config, flatten(record["config"]), source=str(path))
        return Checkpoint(config, nested_parts(tensors), record["state"])
    except _DAMAGE as error:
        has_backup = path.stem == "latest" and checkpoint_path(path.parent, "backup").exists()
        hint = f"; `pcrl train --out {path.parent}` restores it from its backup" * has_backup
        raise DamagedCheckpoint(
            f"{path}: damaged, or not a pcrl checkpoint ({error}){hint}"
        ) from None


def load_trained(run: Path, which: str = "latest") -> Checkpoint:
    """From a run folder, or else the weights that the package ships under this name."""
    path = checkpoint_path(run, which)
    if str(run).lower() in SHIPPED and not (path.exists() or (run / "config.toml").exists()):
        path = SHIPPED[str(run).lower()]
    checkpoint = load_checkpoint(path)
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
