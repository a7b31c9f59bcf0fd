"""The front door: the `pcrl` command, and `pcrl.train` and `pcrl.load` for Python."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcrl.api import InputError, TrainedPolicy, load, train

__all__ = ["InputError", "TrainedPolicy", "load", "train"]


def check_own_packages() -> None:
    """A script's folder comes first on its path, so a file there can stand in for ours."""
    for name in ("common", "actors", "learner", "replay"):
        found = getattr(find_spec(name), "origin", None)
        if found and Path(found).resolve().parents[1] != Path(__file__).resolve().parents[1]:
            raise ImportError(f"{found} hides pcrl's package {name}: rename it")


def __getattr__(name: str) -> Any:
    # The API needs torch, which --help does without.
    if name in __all__:
        check_own_packages()
        return getattr(import_module("pcrl.api"), name)
    raise AttributeError(f"module 'pcrl' has no attribute {name!r}")
