"""pcrl export"""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pydantic import Field

from common import __version__
from common.config_files import overlay, own_modules
from common.errors import InputError
from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine, take
from common.schema import Settings, validate
from pcrl.outputs import prepare_output

FORMAT = 1
MAX_CENTRAL_AGENTS = 128  # their micro-steps are laid out one after another


class ExportOptions(Settings):
    out: Path | None = Field(None, description="The .onnx file to write. Required.")
    checkpoint: Literal["latest", "best"] = Field(
        "latest", description="The run's last weights, or those that validated best."
    )
    allow: Modules = Field((), description=ALLOW_HELP)


def export(arguments: list[str], program: str) -> int:
    command = CommandLine(program, "Write a run's greedy policy as an ONNX model.", "RUN")
    command.add_argument("run", metavar="RUN", help="a run folder")
    command.add_settings("options", ExportOptions)
    command.add_argument(
        "--env.factory", default=argparse.SUPPRESS, metavar="MODULE:FACTORY", help="if it has moved"
    )
    changes = command.given(arguments)
    run, options = Path(changes.pop("run")), validate(ExportOptions, take(changes, ExportOptions))
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("export needs the onnx extra: pip install onnx onnxruntime onnxscript")

    from actors.tasks import build_task
    from common.files import write_atomically
    from common.policy_files import load_trained

    checkpoint = load_trained(run, options.checkpoint)
    config = overlay(checkpoint.config, changes)
    if config.env.name == "floors":
        raise InputError("a policy of floors needs our route search at each step: use pcrl.load")
    task = build_task(config, {*options.allow, *own_modules(config, None, changes)})
    agents = task.observer(1).spec.agents
    if config.is_central and agents > MAX_CENTRAL_AGENTS:
        raise InputError(f"a central policy exports for up to {MAX_CENTRAL_AGENTS} agents")
    out = prepare_output("--out", options.out, ".onnx")

    from pcrl.exporting.graph import PolicyGraph
    from pcrl.exporting.onnx_file import onnx_bytes

    graph = PolicyGraph(config, task, checkpoint.parts["network"])
    execution = "central" if config.is_central else "per agent"
    facts = {"format": FORMAT, "pcrl": __version__, "algo": config.algo, "execution": execution}
    if team := getattr(task, "team", None):
        facts["agents"] = list(map(str, team.names))
    write_atomically(out, onnx_bytes(graph, facts))
    print(f"{out}: {config.algo}, {execution}. It reads {graph.front.takes}.")
    for name, spec in graph.inputs.items():
        print(f"  in   {name:13}{spec.dtype} [{', '.join(map(str, ('batch', *spec.shape)))}]")
    print(f"  out  {', '.join(graph.outputs)}")
    return 0
