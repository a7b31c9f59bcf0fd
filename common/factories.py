"""Users' code, named as MODULE:FACTORY. Only modules that the user allows are imported."""

import importlib
import inspect
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from common.errors import InputError

_MODULE = r"[^\W\d]\w*(\.[^\W\d]\w*)*"

Modules = tuple[Annotated[str, Field(pattern=f"^{_MODULE}$")], ...]
ALLOW_HELP = "A module that a stored run or a remote learner may have imported. Repeatable."


def module_of(name: str) -> str | None:
    """The module of a MODULE:FACTORY; None for any other text."""
    found = re.fullmatch(rf"({_MODULE}):[^\W\d]\w*", name)
    return found[1] if found else None


def call_factory(name: str, allow: Collection[str], settings: object) -> Any:
    module, _, attribute = name.partition(":")
    if module not in allow:
        raise InputError(
            f"this run would import {name}; if you trust that code, add --allow {module} "
            f'(allow=["{module}"] in Python)'
        )
    # Last on the path, so that a common.py of the user's does not stand in for ours.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        factory = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"cannot load {name}: {error}") from None
    try:
        inspect.signature(factory).bind(settings)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not a function or class of one argument, the settings"
        ) from None
    return factory(settings)
