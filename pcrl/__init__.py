"""The front door: the `pcrl` command, and `pcrl.load` to play a trained run from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcrl.api import InputError, TrainedPolicy, load

__all__ = ["InputError", "TrainedPolicy", "load"]


def __getattr__(name: str) -> Any:
    # The API needs torch, which --help does without.
    if name in __all__:
        return getattr(import_module("pcrl.api"), name)
    raise AttributeError(f"module 'pcrl' has no attribute {name!r}")
