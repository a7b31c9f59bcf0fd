"""Reading a user's files, and writing ours so that a crash loses nothing."""

import contextlib
import errno
import os
from pathlib import Path

from common.errors import InputError


def read_text(path: Path, most_bytes: int) -> str:
    """A user's text file, without its BOM and with plain newlines."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
    if len(text) > most_bytes:
        raise InputError(f"{path}: larger than the limit of {most_bytes >> 20} MiB")
    return text


def check_out_folder(path: Path) -> None:
    """That it is a folder which this user can write to, or can be made one."""
    nearest = next(folder for folder in (path, *path.absolute().parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"--out {path}: {nearest} is not a folder that this user can write to")


def is_out_of_space(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_atomically(path: Path, content: bytes) -> None:
    """After a crash or power cut, the path holds either the old content or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # in someone else's run, it could be a link
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_names(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _sync_names(folder: Path) -> None:
    with contextlib.suppress(OSError):  # some file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
