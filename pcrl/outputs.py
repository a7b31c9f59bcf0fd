"""Where a command writes, settled before it does the work."""

import sys
from pathlib import Path
from typing import TextIO

from common.errors import InputError


def prepare_output(flag: str, path: Path | None, suffix: str) -> Path:
    if path is None:
        raise InputError(f"give {flag} FILE{suffix}")
    try:
        if path.suffix.lower() != suffix or path.is_dir():
            raise InputError(f"{flag} {path}: should name a {suffix} file")
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{flag} {path}: {error.strerror}") from None
    return path


def reserve_stdout() -> TextIO:
    """For JSON alone. Whatever a user's code prints from now on goes to stderr."""
    reserved, sys.stdout = sys.stdout, sys.stderr
    return reserved
