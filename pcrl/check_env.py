"""pcrl check-env"""

import json

from pydantic import Field

from common.config_files import load_config, overlay, own_modules
from common.env_config import PettingZooConfig
from common.errors import InputError
from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine, take
from common.schema import Settings, validate
from pcrl.outputs import reserve_stdout


class CheckOptions(Settings):
    seconds: float = Field(3, gt=0, le=3600, description="How long to play at random.")
    allow: Modules = Field((), description=ALLOW_HELP)
    as_json: bool = Field(False, alias="json", description="Print one JSON object.")


def check_env(arguments: list[str], program: str) -> int:
    command = CommandLine(
        program, "Play your environment briefly, and say what pcrl makes of it.", "MODULE:FACTORY"
    )
    command.add_argument(
        "source", metavar="MODULE:FACTORY", help="your environment, or a TOML file that names it"
    )
    command.add_settings("options", CheckOptions)
    command.add_settings("the environment", PettingZooConfig, "env.")
    changes = command.given(arguments)
    source, options = changes.pop("source"), validate(CheckOptions, take(changes, CheckOptions))
    if not source.lower().endswith(".toml"):
        source, changes["env.factory"] = "pettingzoo", source
    config = overlay(load_config(source), changes)
    if config.env.name != "pettingzoo":
        raise InputError(f"{source} names no env.factory")

    from pcrl.inspection import inspect_environment, print_findings

    allow = {*options.allow, *own_modules(config, source, changes)}
    json_file = reserve_stdout() if options.as_json else None
    findings = inspect_environment(config, allow, options.seconds)
    if options.as_json:
        print(json.dumps(findings), file=json_file, flush=True)
    else:
        print_findings(findings)
    if findings["faults"]:
        raise InputError(f"{config.env.factory}: {findings['faults'][0]}")
    return 0
