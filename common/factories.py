"""Users' code, named as MODULE:FACTORY. Only modules that the user allows are imported."""

import contextlib
import importlib
import inspect
import re
import sys
import sysconfig
import traceback
from annotationlib import Format
from collections.abc import Callable, Collection, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator

from common import cycles
from common.errors import InputError, RunError

_MODULE = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_ROOT = Path(__file__).resolve().parents[1]
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
# Ours, and likely names for a user's files too.
_PACKAGES = ("common", "actors", "learner", "replay")

ALLOW_HELP = (
    "A MODULE, or just one MODULE:FACTORY, that a stored run or a remote learner may use. "
    "Repeatable."
)

# By folder: the user's modules that share a name with ours, while ours have those names.
_namesakes: dict[str, dict[str, ModuleType]] = {}
_being_imported: list[str] = []


class _ImportedEnough(BaseException):
    def __init__(self, module: ModuleType) -> None:
        self.module = module


def stop_if_being_imported() -> None:
    """A script with no main guard is imported for its factory only as far as this call."""
    if _being_imported:
        raise _ImportedEnough(sys.modules[_being_imported[-1]])


def module_of(name: str) -> str | None:
    """The module of a MODULE:FACTORY; None for any other text."""
    found = re.fullmatch(rf"({_MODULE}):[^\W\d]\w*", name)
    return found[1] if found else None


def _check_name(name: str) -> str:
    if not module_of(name) or name.partition(":")[0].endswith(".py"):
        raise ValueError("should be MODULE:FACTORY, such as my_env:make for make in my_env.py")
    return name


def _check_allowed(name: str) -> str:
    return name if re.fullmatch(_MODULE, name) else _check_name(name)


FactoryName = Annotated[str, AfterValidator(_check_name)]
Modules = tuple[Annotated[str, AfterValidator(_check_allowed)], ...]


def name_of(factory: Callable[..., Any]) -> str:
    """The MODULE:FACTORY by which a run can find it again."""
    module, name = getattr(factory, "__module__", ""), getattr(factory, "__name__", "")
    if getattr(sys.modules.get(module), name, None) is factory:
        script = Path(getattr(sys.modules["__main__"], "__file__", "")).stem
        is_in_script = module == "__main__" and script.isidentifier() and is_main(script)
        return f"{script if is_in_script else module}:{name}"
    # PettingZoo's and mpe2's are made by a wrapper, and named only where they are assigned.
    places = [
        f"{module}:{name}"
        for module, loaded in list(sys.modules.items())
        for name, value in list(getattr(loaded, "__dict__", {}).items())
        if value is factory and module_of(f"{module}:{name}")
    ]
    if not places:
        raise InputError(
            f"{factory!r:.80} has no name in any module; define it at the top level, and give its "
            "arguments as env.kwargs"
        )
    return min(places, key=lambda place: (place.startswith("__"), len(place)))


def is_main(module: str) -> bool:
    """Whether it is the running script or notebook, which no other process can import."""
    main = sys.modules["__main__"]
    is_script = getattr(main, "__spec__", None) is None and hasattr(main, "__file__")
    return module == "__main__" or (is_script and Path(str(main.__file__)).stem == module)


def _clashes(folder: str) -> dict[str, ModuleSpec]:
    if Path(folder).resolve() == _ROOT:
        return {}
    specs = {name: PathFinder.find_spec(name, [folder]) for name in _PACKAGES}
    return {
        name: spec
        for name, spec in specs.items()
        if spec and (spec.origin or any(Path(folder, name).glob("*.py")))
    }


def _take_modules(packages: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def _imports_from(folder: str) -> Iterator[None]:
    """Meanwhile the folder comes first, so that a user's `import common` finds their own."""
    clashes = _clashes(folder)
    if folder not in sys.path:
        sys.path.append(folder)  # for what their code imports later
    ours = _take_modules(clashes)
    # A folder with no __init__.py would lose to our package, wherever that is on the path.
    sys.modules.update(
        {name: module_from_spec(spec) for name, spec in clashes.items() if not spec.origin}
    )
    sys.modules.update(_namesakes.pop(folder, {}))
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
        _namesakes[folder] = _take_modules(clashes)
        sys.modules.update(ours)


def _place(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    not_theirs = ("<frozen", *_LIBRARIES, *(f"{_ROOT / name}/" for name in (*_PACKAGES, "pcrl")))
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(not_theirs):
            return f" ({Path(frame.filename).name}, line {frame.lineno})"
    return ""


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turns whatever the named code raises into one line."""
    try:
        yield
    except RunError:
        raise
    except (Exception, SystemExit) as error:
        named = [package for package in _clashes(str(Path.cwd())) if f"'{package}" in str(error)]
        hint = f"; pcrl has a package named {named[0]} too, so rename yours" if named else ""
        cause = f"{type(error).__name__}: {error!s:.400}"
        raise InputError(f"{name} raised {cause}{_place(error)}{hint}") from error


def _borrowed_from(function: object, module: str) -> str | None:
    """The installed library that has this very function, if `module` is no part of it.

    A run chooses the name and the arguments, so `from os import system` would give it a shell.
    """
    home = sys.modules.get(getattr(function, "__module__", None) or "")
    if home is None or home.__name__.partition(".")[0] == module.partition(".")[0]:
        return None
    file = getattr(home, "__file__", None)
    is_installed = file is None or file.startswith(_LIBRARIES)
    is_its_own = "<locals>" not in getattr(function, "__qualname__", "<locals>")
    return home.__name__ if is_installed and is_its_own else None


class Factory:
    def __init__(self, name: str, allow: Collection[str]) -> None:
        cycles.search_as_usual()
        self.name, self._folder = name, str(Path.cwd())
        module, _, attribute = name.partition(":")
        if module not in allow and name not in allow:
            raise InputError(
                f"this run would import {name}; if you trust that code, add --allow {module} "
                f'(allow=["{module}"] in Python)'
            )
        self._function: Callable[..., Any] = self._load(module, attribute)
        if not callable(self._function):
            raise InputError(f"{name} is not a function or class")
        if name not in allow and (library := _borrowed_from(self._function, module)):
            raise InputError(
                f"this run would call {name}, which {module} only imports from {library}; if you "
                f"trust the run, add --allow {name}"
            )

    def _load(self, module: str, attribute: str) -> Any:
        importlib.invalidate_caches()  # a notebook may have just written the file
        _being_imported.append(module)
        try:
            with blamed_on(f"importing {self.name}"), _imports_from(self._folder):
                try:
                    found = importlib.import_module("__main__" if is_main(module) else module)
                except _ImportedEnough as stop:
                    found = sys.modules[module] = stop.module
                if module == "__main__" and not hasattr(found, attribute):
                    raise InputError(
                        f"{attribute} was defined in a notebook; put it in a module, and name "
                        "that with --env.factory"
                    )
                return getattr(found, attribute)
        finally:
            _being_imported.pop()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with blamed_on(self.name), _imports_from(self._folder):
            return self._function(*arguments, **keywords)

    def _signature(self) -> inspect.Signature:
        # An annotation may name what is imported only for type checkers.
        return inspect.signature(self._function, annotation_format=Format.FORWARDREF)

    def takes(self, /, *arguments: Any, **keywords: Any) -> bool:
        try:
            self._signature().bind(*arguments, **keywords)
        except TypeError, ValueError:
            return False
        return True

    @property
    def defaults(self) -> dict[str, Any]:
        try:
            parameters = self._signature().parameters
        except ValueError:  # a compiled function may have no signature
            return {}
        return {name: parameter.default for name, parameter in parameters.items()}

    def given_settings(self, settings: object) -> Any:
        if not self.takes(settings):
            raise InputError(f"{self.name} should take one argument, the settings")
        return self(settings)
