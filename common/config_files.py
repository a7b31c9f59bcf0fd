"""Presets, TOML files and flags, laid over one another into a config."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from common.config import BUDGETS, Config
from common.errors import InputError, near_match
from common.factories import module_of
from common.files import read_text
from common.keywords import KEYWORDS_KEY, as_table
from common.process import log
from common.schema import flatten, validate

DEFAULT_PRESET = "fleet-18"
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
# Trained weights, by the name of their preset.
SHIPPED = {path.stem: path for path in (Path(__file__).parent / "presets").glob("*.safetensors")}
MAX_CONFIG_BYTES = 32 << 20
CONVENTIONS = ("none", "assignment", "cbs", "routes")

# The table in a run's config.toml that records its id and versions; it sets nothing.
RUN_TABLE = "run"


def describe_preset(name: str) -> str:
    return PRESETS[name].read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None


def load_config(source: str) -> Config:
    """A preset by name, or a TOML file over the preset that its `preset` key names."""
    if source.lower() in PRESETS:
        return _load_preset(source)
    path = Path(source)
    if path.suffix.lower() != ".toml" and not path.is_file():
        hint = (
            f"; did you mean --env.factory {source}?"
            if module_of(source)
            else near_match(source, PRESETS)
        )
        raise InputError(f"no preset or file named {source}{hint}")
    values = read_toml(path)
    values.pop(RUN_TABLE, None)
    changes = flatten(values)
    base = _load_preset(str(changes.pop("preset", default_preset(changes))))
    return overlay(base, changes, file=path)


def default_preset(changes: Mapping[str, Any]) -> str:
    return "pettingzoo" if "env.factory" in changes else DEFAULT_PRESET


def _load_preset(name: str) -> Config:
    if name.lower() not in PRESETS:
        raise InputError(f"no preset named {name}{near_match(name, PRESETS)}")
    values = read_toml(PRESETS[name.lower()])
    base = _load_preset(values.pop("preset")) if "preset" in values else Config()
    return validate(Config, _merged(base, flatten(values)))


def _merged(base: Config, changes: Mapping[str, Any]) -> dict[str, Any]:
    values = flatten(base.model_dump())
    if any(key in changes for key in BUDGETS):
        # Otherwise a preset's seconds would cut short the steps that the user asked for.
        values |= dict.fromkeys(BUDGETS)
    keywords = {KEYWORDS_KEY: base.env.kwargs | as_table(changes.get(KEYWORDS_KEY, {}))}
    return values | dict(changes) | keywords


def overlay(base: Config, changes: Mapping[str, Any], file: Path | None = None) -> Config:
    """Apply dotted keys. A map's or a run's path becomes its content, so that the config stands
    alone."""
    values, folder = _merged(base, changes), file.parent if file else Path()
    convention = changes.get("env.convention")
    if convention and isinstance(convention, str) and "env.frozen" not in changes:
        values |= _resolved_convention(convention, folder)
    if values["algo"] in ("qmix", "qmix-ep"):
        _settle_priors(values, changes)
    config = validate(Config, values, source=str(file or ""))
    if "env.map" not in changes or config.env.is_generated:
        return config

    from common.maps import load_map  # NumPy is too slow to import for --help

    floor = load_map(config.env.map, folder)
    values["env.map"] = floor.reference
    if len(floor.starts) and "env.robots" not in changes:
        values["env.robots"] = None
    return validate(Config, values)


def _resolved_convention(name: str, folder: Path) -> dict[str, str | None]:
    if name.lower() in CONVENTIONS:
        return {"env.convention": name.lower(), "env.frozen": None}
    if module_of(name):
        return {"env.convention": name, "env.frozen": None}
    run = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on an unknown user)
    if not os.path.isdir(run):  # noqa: PTH112 (Path's raises on a long name)
        hint = near_match(name, CONVENTIONS) or f"; there are {', '.join(CONVENTIONS)}"
        raise InputError(f"env.convention: {name} is no run folder, factory or known name{hint}")

    from common.policy_files import freeze

    return {"env.convention": "frozen", "env.frozen": freeze(run)}


def _settle_priors(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """qmix-ep is qmix with a convention, so whichever of the two keys is given sets the other."""
    has_priors = values["env.convention"] != "none"
    if "env.convention" in changes:
        if has_priors or "algo" not in changes:
            values["algo"] = "qmix-ep" if has_priors else "qmix"
    elif values["algo"] == "qmix" and has_priors:
        log.info("qmix runs without the convention; qmix-ep would keep it")
        values |= {"env.convention": "none", "env.frozen": None}
    elif values["algo"] == "qmix-ep" and not has_priors and values["env.name"] == "spread":
        values["env.convention"] = "assignment"


def with_findings_of(stored: Config | None, config: Config) -> Config:
    """With what a run's first start found out about its environment, and filled in."""
    if stored and config.env.state_size is None and config.env.name == stored.env.name:
        return overlay(config, {"env.state_size": stored.env.state_size})
    return config


def own_modules(config: Config, source: str | None, changes: Mapping[str, Any]) -> set[str]:
    """The factories that the user named, in a flag or in a file other than a stored run's, and
    their modules."""
    is_own_file = source and Path(source).is_file() and RUN_TABLE not in read_toml(Path(source))
    values = flatten(config.model_dump())
    named = [(key, one) for key, one in config.factories.items() if is_own_file or key in changes]
    return {name for key, module in named for name in (module, values[key])}


def to_toml(config: Config, **tables: Mapping[str, Any]) -> str:
    values = config.model_dump(exclude_none=True, exclude={"env": set(config.env.foreign_keys())})
    return tomli_w.dumps(values | tables, multiline_strings=True)
