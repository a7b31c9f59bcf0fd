"""Presets, TOML files and flags, laid over one another into a config."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from common.config import BUDGETS, Config
from common.errors import InputError, near_match, read_text
from common.schema import flatten, validate

DEFAULT_PRESET = "fleet-18"
PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
MAX_CONFIG_BYTES = 32 << 20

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
        raise InputError(f"no preset or file named {source}{near_match(source, PRESETS)}")
    values = read_toml(path)
    values.pop(RUN_TABLE, None)
    base = _load_preset(str(values.pop("preset", DEFAULT_PRESET)))
    return overlay(base, flatten(values), file=path)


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
    return values | dict(changes)


def overlay(base: Config, changes: Mapping[str, Any], file: Path | None = None) -> Config:
    """Apply dotted keys. A map's path becomes its text, so that the config stands alone."""
    values = _merged(base, changes)
    config = validate(Config, values, source=str(file or ""))
    if "env.map" not in changes:
        return config

    from common.maps import load_map  # NumPy is too slow to import for --help

    floor = load_map(config.env.map, folder=file.parent if file else Path())
    values["env.map"] = floor.reference
    if len(floor.starts) and "env.robots" not in changes:
        values["env.robots"] = None
    return validate(Config, values)


def to_toml(config: Config, **tables: Mapping[str, Any]) -> str:
    return tomli_w.dumps(config.model_dump(exclude_none=True) | tables, multiline_strings=True)
