"""The `pcrl` command, which hands over to one of its subcommands."""

from importlib import import_module

from common import __version__
from common.errors import InputError, near_match
from common.process import run_command

# Each is imported only when it is asked for: its module, its function and its help.
_COMMANDS = {
    "train": ("learner.command", "train", "train a team; the same as python -m learner"),
    "eval": ("pcrl.evaluate", "evaluate", "score a run or a baseline, and animate it"),
    "check-env": ("pcrl.check_env", "check_env", "try your environment, and report on it"),
    "export": ("pcrl.exporting.command", "export", "write a run's policy as an ONNX model"),
    "compare": ("pcrl.comparing.command", "compare", "train algorithms on equal terms, over seeds"),
    "reproduce": ("pcrl.reproducing.command", "reproduce", "repeat the two papers' experiments"),
    "report": ("pcrl.reporting.command", "report", "write one HTML page about some runs"),
    "plan": ("pcrl.planning.command", "plan", "make verified coverage routes for a real floor"),
    "replan": ("pcrl.planning.command", "replan", "go on from a part-done plan, after a mishap"),
    "verify": ("pcrl.verifying.command", "verify", "check a plan against its map"),
    "keys": ("pcrl.keys", "keys", "make the keys for a run across machines"),
    "presets": ("pcrl.presets", "presets", "list the presets, or print one as TOML"),
}


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help"):
        print("usage: pcrl COMMAND [--help] ...\n\nCooperative multi-agent RL.\n")
        for command, (*_, purpose) in _COMMANDS.items():
            print(f"  {command:11}{purpose}")
        return 0
    if name == "--version":
        print("pcrl", __version__)
        return 0
    if name not in _COMMANDS:
        raise InputError(f"unknown command {name}{near_match(name, _COMMANDS)}")
    module, function, _ = _COMMANDS[name]
    return getattr(import_module(module), function)(arguments[1:], f"pcrl {name}")


def main() -> None:
    run_command("pcrl", _dispatch)
