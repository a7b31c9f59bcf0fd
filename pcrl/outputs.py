"""Checks where a command will write, before it does the work."""

from pathlib import Path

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
