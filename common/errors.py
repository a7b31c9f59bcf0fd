"""Failures that reach the user as one line, and helpers that word them."""

import difflib
from collections.abc import Iterable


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
