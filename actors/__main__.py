"""python -m actors"""

import sys
from pathlib import Path

# Ahead of the working folder, where a common.py of the user's would stand in for ours.
sys.path.insert(0, str(Path(__file__).parents[1]))

from pydantic import Field

from common.addresses import DEFAULT_LEARNER, Address
from common.factories import ALLOW_HELP, Modules
from common.flags import CommandLine
from common.process import deferred_signals, log, run_command
from common.process_options import ProcessOptions
from common.schema import validate


class ActorOptions(ProcessOptions):
    learner: Address = Field(
        DEFAULT_LEARNER, description="The learner, which sends the config, replay and weights."
    )
    allow: Modules = Field((), description=ALLOW_HELP)


def act(arguments: list[str]) -> int:
    command = CommandLine("python -m actors", "Gather experience for a learner, on one core.")
    command.add_settings("options", ActorOptions)
    options = validate(ActorOptions, command.given(arguments))
    with deferred_signals() as stop:
        import torch

        from actors.worker import Worker
        from common.metrics import Metrics

        torch.set_num_threads(1)
        with Metrics("actor") as metrics:
            worker = Worker(options.learner, metrics, options.allow, options.keys)
            metrics.serve(options)
            log.info("waiting for a learner at %s", options.learner)
            worker.run(stop)
    return stop.status


if __name__ == "__main__":
    run_command("actor", act)
