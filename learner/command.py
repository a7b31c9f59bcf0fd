"""The train command: its flags."""

from typing import Any

from common.config import Config
from common.config_files import DEFAULT_PRESET, PRESETS
from common.flags import CommandLine, take
from common.schema import validate
from learner.options import TrainOptions
from learner.start import start_run


def parse(arguments: list[str], program: str) -> tuple[str | None, TrainOptions, dict[str, Any]]:
    command = CommandLine(
        program, "Train a team. Flags override the preset or file.", "[PRESET|FILE.toml]"
    )
    command.add_argument(
        "source",
        nargs="?",
        metavar="PRESET|FILE.toml",
        help=f"{', '.join(PRESETS)}; if unset, the run in --out, or else {DEFAULT_PRESET}",
    )
    command.add_settings("where it runs", TrainOptions)
    command.add_settings(
        "what it learns (`pcrl presets NAME` has the values)", Config, defaults=False
    )
    given = command.given(arguments)
    source = given.pop("source")
    return source, validate(TrainOptions, take(given, TrainOptions)), given


def train(arguments: list[str], program: str = "python -m learner") -> int:
    return start_run(*parse(arguments, program)).status
