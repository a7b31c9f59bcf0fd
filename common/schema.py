"""Typed settings: their base class, and validation that fails in one line."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

from common.errors import InputError, near_match, plain_reason
from common.keywords import KEYWORDS_KEY


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _booleans_are_not_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation != bool:  # noqa: E721
            raise ValueError("does not take true or false")
        return value


def leaf_fields(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every field under its dotted key."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, Settings):
            yield from leaf_fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + (field.alias or name), field


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping) and prefix + key != KEYWORDS_KEY:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def validate[S: Settings](model: type[S], values: Mapping[str, Any], source: str = "") -> S:
    """Build settings from dotted keys. `source` says where they came from, in errors."""
    where = f"{source}: " if source else ""
    known = dict(leaf_fields(model))
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key not in known:
            raise InputError(f"{where}unknown key {key}{near_match(key, known)}")
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        subject = f"bad value {first['input']!r:.60} for {key}: " if key in known else ""
        raise InputError(f"{where}{subject}{plain_reason(first['msg'])}") from None
