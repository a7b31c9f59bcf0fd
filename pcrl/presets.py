"""pcrl presets"""

from common.config_files import PRESETS, describe_preset, load_config, to_toml
from common.flags import CommandLine


def presets(arguments: list[str], program: str) -> int:
    command = CommandLine(
        program, "List the presets, or print one as TOML to edit and train on.", "[NAME]"
    )
    command.add_argument("name", nargs="?", metavar="NAME", help="the preset to print")
    name = command.given(arguments)["name"]
    if name:
        print(to_toml(load_config(name)), end="")
    else:
        for name in sorted(PRESETS):
            print(f"{name:{max(map(len, PRESETS))}}  {describe_preset(name)}")
    return 0
