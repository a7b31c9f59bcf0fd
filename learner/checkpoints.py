"""A run's checkpoints, kept whole through a crash, a full disk or a damaged file."""

import itertools
import os
from pathlib import Path

from common.errors import InputError
from common.files import is_out_of_space, write_atomically
from common.policy_files import (
    Checkpoint,
    DamagedCheckpoint,
    checkpoint_bytes,
    checkpoint_path,
    load_checkpoint,
)
from common.process import log

# The next checkpoint may be a block larger than the backup, whose room it takes on a full disk.
_RESERVE_FILE, _RESERVE_BYTES = ".reserve", 128 << 10


def free_reserve(run: Path) -> None:
    (run / _RESERVE_FILE).unlink(missing_ok=True)


def save_latest(run: Path, checkpoint: Checkpoint) -> None:
    content = checkpoint_bytes(checkpoint)
    latest, backup = checkpoint_path(run, "latest"), checkpoint_path(run, "backup")
    try:
        write_atomically(latest, content)
    except OSError as error:
        if is_out_of_space(error):
            # The run stops, with nothing lost.
            backup.unlink(missing_ok=True)
            free_reserve(run)
            write_atomically(latest, content)
        raise
    write_atomically(backup, content)
    if not (run / _RESERVE_FILE).exists():
        write_atomically(run / _RESERVE_FILE, os.urandom(_RESERVE_BYTES))  # zeros would compress


def _load_if_sound(path: Path) -> Checkpoint | None:
    try:
        return load_checkpoint(path) if path.exists() else None
    except DamagedCheckpoint:
        return None


def resumable(run: Path) -> tuple[Checkpoint | None, bool]:
    """The checkpoint to resume from, if the run has begun, and whether it is the backup."""
    latest, backup = checkpoint_path(run, "latest"), checkpoint_path(run, "backup")
    if checkpoint := _load_if_sound(latest):
        return checkpoint, False
    if checkpoint := _load_if_sound(backup):
        return checkpoint, True
    if latest.exists():
        raise InputError(f"{latest} is damaged, and the run has no sound {backup.name}")
    if backup.exists() or checkpoint_path(run, "best").exists():
        raise InputError(f"{run} has lost its latest checkpoint, so it cannot resume")
    return None, False


def _set_aside(path: Path) -> str:
    """Returns its new name."""
    names = (f"{path.name}.damaged-{number}" for number in itertools.count(1))
    return path.rename(next(one for one in map(path.with_name, names) if not one.exists())).name


def restore_latest(run: Path) -> None:
    latest, backup = checkpoint_path(run, "latest"), checkpoint_path(run, "backup")
    fate = f"is damaged, and is kept as {_set_aside(latest)}" if latest.exists() else "is missing"
    write_atomically(latest, backup.read_bytes())
    log.warning("%s %s; %s takes its place", latest, fate, backup.name)


def sound_best(run: Path) -> Checkpoint | None:
    path = checkpoint_path(run, "best")
    best = _load_if_sound(path)
    if path.exists() and not best:
        kept = _set_aside(path)
        log.warning("%s is damaged, and is kept as %s; the best is chosen afresh", path, kept)
    return best
