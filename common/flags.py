"""Command lines made from typed settings: one flag, with its help, for every field."""

import argparse
from collections.abc import Collection, Sequence
from typing import Any, Literal, NoReturn, get_args, get_origin

from common.errors import InputError, near_match
from common.keywords import KEYWORDS_KEY, take_keyword_flags
from common.schema import Settings, leaf_fields


class _Once(argparse.Action):
    def __call__(self, parser: Any, space: Any, value: Any, flag: str | None = None) -> None:
        if hasattr(space, self.dest):
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(space, self.dest, value)


class CommandLine(argparse.ArgumentParser):
    """Reports only the flags that were given, as text, so that they can overlay a config."""

    def __init__(self, program: str, description: str, operands: str = "") -> None:
        usage = f"%(prog)s {operands} [flags]".replace("  ", " ")
        super().__init__(program, usage, description, allow_abbrev=False)
        self._flags: list[str] = []

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def add_settings(
        self,
        title: str,
        model: type[Settings],
        prefix: str = "",
        defaults: bool = True,
        without: Collection[str] = (),
    ) -> None:
        group = self.add_argument_group(title)
        for key, field in leaf_fields(model, prefix):
            if key in without:
                continue
            flag = "--" + key.replace("_", "-")
            self._flags.append(flag)
            text = str(field.description)
            how: dict[str, Any] = {"action": _Once, "metavar": key.split(".")[-1].upper()}
            if field.annotation is bool and "." not in key:
                how = {"action": "store_true"}
            elif field.default == ():
                how = {"action": "append", "metavar": "MODULE" if key == "allow" else "ADDRESS"}
            elif defaults and field.default not in (None, {}):
                text += f" (default: {field.default})"
            if field.title:
                how["metavar"] = field.title
            elif get_origin(field.annotation) is Literal:
                how["metavar"] = "|".join(get_args(field.annotation))
            elif field.annotation is bool and "." in key:
                how["metavar"] = "true|false"
            group.add_argument(
                flag, dest=key, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **how
            )

    def given(self, arguments: Sequence[str]) -> dict[str, Any]:
        words = [_hyphenated(word) for word in arguments]
        keywords: dict[str, Any] = {}
        if f"--{KEYWORDS_KEY}" in self._flags:
            words, keywords = take_keyword_flags(words)
        space, unknown = self.parse_known_args(words)
        if unknown:
            word = next((word for word in unknown if word.startswith("--")), unknown[0])
            word = word.partition("=")[0]
            raise InputError(f"unknown argument {word}{near_match(word, self._flags)}")
        return vars(space) | keywords


def _hyphenated(word: str) -> str:
    """Lets a flag be spelled like its TOML key, with underscores."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word


def take(given: dict[str, Any], model: type[Settings]) -> dict[str, Any]:
    """Remove and return the flags that belong to `model`."""
    return {key: given.pop(key) for key, _ in leaf_fields(model) if key in given}
