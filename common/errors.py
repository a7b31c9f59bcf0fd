"""Failures that reach the user as one line, and helpers that word them."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path


class RunError(Exception):
    """The work cannot go on, for a cause that one line explains."""

    status = 1


class InputError(RunError):
    """The user's flags, config or files are at fault."""

    status = 2


def near_match(word: str, known: Iterable[str]) -> str:
    """A clause that suggests the closest known word, or nothing."""
    known = list(known)
    same_leaf = [name for name in known if name.endswith("." + word.lstrip("-").split(".")[-1])]
    matches = same_leaf or difflib.get_close_matches(word.lower(), known, n=1)
    return f"; did you mean {matches[0]}?" if matches else ""


def plain_reason(message: str) -> str:
    """A pydantic error's message, to follow the name of the key."""
    return message.removeprefix("Value error, ").removeprefix("Input ")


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
