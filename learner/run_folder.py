"""A run's folder: its config, its lock and its checkpoints."""

import contextlib
import fcntl
import json
import os
import platform
import shutil
import time
import uuid
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from common import __version__
from common.config import BUDGETS, Config
from common.config_files import RUN_TABLE, load_config, read_toml, to_toml
from common.errors import InputError
from common.files import check_out_folder, write_atomically
from common.policy_files import FORMAT, check_format, checkpoint_path
from common.process import log
from learner.checkpoints import restore_latest, resumable

CONFIG_FILE, METRICS_FILE, ANIMATION_FILE = "config.toml", "metrics.jsonl", "episode.gif"
SUMMARY_FILE, SNAPSHOTS_FOLDER, _LOCK_FILE = "summary.json", "snapshots", ".lock"

# Changing one of these would make it another run.
_FIXED = ("algo", "seed", "env.", "network.")
_FREE = ("network.tie_tolerance",)


def _new_run_path(name: str) -> Path:
    """Claims a folder that no run has used."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("runs").mkdir(exist_ok=True)
    path, number = Path("runs", stem), 1
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:
            number += 1
            path = path.with_name(f"{stem}-{number}")


def stored_config(path: Path) -> Config | None:
    """The config of the run in a folder, if there is one."""
    return load_config(str(path / CONFIG_FILE)) if _stored_id(path) else None


def _stored_id(path: Path) -> str | None:
    file = path / CONFIG_FILE
    record = read_toml(file).get(RUN_TABLE) if file.exists() else None
    if isinstance(record, dict) and "id" in record:
        check_format(record.get("format"), file)
        return str(record["id"])
    for other in (file, path / METRICS_FILE, checkpoint_path(path, "latest")):
        if other.exists():
            raise InputError(
                f"{path} has a {other.name} but no run's {CONFIG_FILE}; choose another"
            )
    return None


def check_same_run(path: Path, stored: Config, asked: Config) -> None:
    changed = asked.changes_from(stored)
    for key, (old, new) in changed.items():
        if key.startswith(_FIXED) and key not in _FREE:
            detail = "" if key in ("env.map", "env.frozen") else f" ({old}, not {new})"
            raise InputError(
                f"{path} holds a run with another {key}{detail}: "
                "give --out alone to resume it, or choose a new folder"
            )
    for key, (old, new) in changed.items():
        if key not in BUDGETS:
            log.warning("%s was %s in this run, and is now %s", key, old, new)


def check_writable(path: Path) -> None:
    check_out_folder(path)
    # All else is replaced, not written through. Someone else's run could point these anywhere.
    for file in (path / name for name in (METRICS_FILE, _LOCK_FILE, SNAPSHOTS_FOLDER)):
        if os.path.islink(file):  # noqa: PTH114 (Path's raises on a long name)
            raise InputError(f"{file} is a symbolic link, and a run writes through none")


def read_metrics(path: Path) -> list[dict[str, float]]:
    file, line = path / METRICS_FILE, TypeAdapter(dict[str, float])
    # A live run may be halfway through its last line.
    *texts, _ = file.read_bytes().split(b"\n") if file.exists() else [b""]
    try:
        return [line.validate_python(json.loads(text)) for text in texts if text.strip()]
    except ValueError:
        raise InputError(f"{file}: a line is damaged") from None


def current_summary(path: Path, updates: int) -> dict[str, Any] | None:
    """The stored summary, if it is of the weights after that many updates."""
    with contextlib.suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        record = json.loads((path / SUMMARY_FILE).read_bytes())
        if (record["format"], record["updates"]) == (FORMAT, updates):
            return record
    return None


class RunFolder:
    """Opens or creates a run, and keeps other learners out of it meanwhile."""

    def __init__(self, path: Path | None, name: str, config: Config) -> None:
        """Without a path, the folder is a new one in runs/ that begins with `name`."""
        self._is_new = not (path and path.exists())
        self.path, self.config = path or _new_run_path(name), config

    def __enter__(self) -> Self:
        check_writable(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # Only a lock on a file that is open for writing reaches other NFS clients.
            self._lock = os.open(self.path / _LOCK_FILE, os.O_WRONLY | os.O_CREAT, 0o666)
        except OSError as error:
            raise InputError(f"--out {self.path}: {error.strerror}") from None
        try:
            self._open()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _open(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._is_new = False
            raise InputError(f"{self.path} is in use by another learner") from None
        self.id = _stored_id(self.path) or uuid.uuid4().hex
        self.latest, is_backup = resumable(self.path)
        if self.latest:
            check_same_run(self.path, self.latest.config, self.config)
        if is_backup:
            restore_latest(self.path)

    def write_config(self) -> None:
        versions = {"pcrl": __version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in ("torch", "numpy", "numba")}
        record = {"format": FORMAT, "id": self.id, **versions}
        text = to_toml(self.config, **{RUN_TABLE: record})
        write_atomically(self.path / CONFIG_FILE, text.encode())

    def __exit__(self, *_: object) -> None:
        if self._is_new and [file.name for file in self.path.iterdir()] == [_LOCK_FILE]:
            shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)
