"""The keyword arguments of a user's factory: the one table of a config whose keys are not ours."""

import ast
import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from common.errors import InputError

KEYWORDS_KEY = "env.kwargs"
_FLAG = f"--{KEYWORDS_KEY}"
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "-inf": -math.inf}
_MOST_DEPTH = 32


def _storable(value: Any, key: str, depth: int = 0) -> Any:
    """As it will read back from TOML, JSON and msgpack alike, so that every process agrees."""
    if hasattr(value, "tolist"):  # NumPy's
        value = value.tolist()
    if depth < _MOST_DEPTH:
        if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
            return {name: _storable(one, f"{key}.{name}", depth + 1) for name, one in value.items()}
        if isinstance(value, list | tuple):
            return [_storable(one, key, depth + 1) for one in value]
    is_number = isinstance(value, int | float) and (abs(value) < 2**63 or type(value) is float)
    if isinstance(value, str) or (is_number and not math.isnan(value)):
        return value
    raise InputError(
        f"{key}: a config cannot hold {value!r:.40}; "
        "pass it on inside your factory, or quote it if it is text"
    )


def _parsed(text: str) -> Any:
    """A Python or JSON literal, or else the text itself."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(text)
    return text


def as_table(value: Any) -> dict[str, Any]:
    table = _parsed(value) if isinstance(value, str) else value
    if not isinstance(table, Mapping):
        raise InputError(f'{KEYWORDS_KEY} should be a table, such as {{"size": 8}}')
    return _storable(table, KEYWORDS_KEY)


def check_not_quoted(keywords: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """A factory would take "false" for true, and "4" * 2 for "44", without a word."""
    for name, value in keywords.items():
        meant = _parsed(value) if isinstance(value, str) else None
        is_number = all(isinstance(one, int | float) for one in (meant, defaults.get(name)))
        if is_number or (isinstance(meant, bool) and not isinstance(defaults.get(name), str)):
            raise InputError(f"{KEYWORDS_KEY}.{name} is the text {value!r}: leave out the quotes")


Keywords = Annotated[dict[str, Any], BeforeValidator(as_table)]


def take_keyword_flags(words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Split `--env.kwargs TABLE` and each `--env.kwargs.NAME VALUE` from the other words."""
    others: list[str] = []
    keywords: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        flag, equals, text = word.partition("=")
        if flag != _FLAG and not flag.startswith(f"{_FLAG}."):
            others.append(word)
            continue
        if not equals and (text := next(remaining, "--")).startswith("--"):
            raise InputError(f"{flag} needs a value")
        name = flag[len(_FLAG) + 1 :].replace("-", "_")
        if flag != _FLAG and not name.isidentifier():
            raise InputError(f"{flag}: {name!r} is no argument's name")
        given = {name: _parsed(text)} if name else as_table(text)
        if twice := given.keys() & keywords.keys():
            raise InputError(f"{_FLAG}.{min(twice)} is given twice, and takes one value")
        keywords |= given
    return others, {KEYWORDS_KEY: keywords} if keywords else {}
