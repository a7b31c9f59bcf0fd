"""python -m replay"""

import contextlib
import sys
from pathlib import Path

# Ahead of the working folder, where a common.py of the user's would stand in for ours.
sys.path.insert(0, str(Path(__file__).parents[1]))

from pydantic import ByteSize, Field

from common.addresses import DEFAULT_REPLAY, Address
from common.flags import CommandLine
from common.process import deferred_signals, log, run_command
from common.process_options import ProcessOptions
from common.schema import validate


class ReplayOptions(ProcessOptions):
    bind: Address = Field(DEFAULT_REPLAY, description="Where the learner and actors reach it.")
    memory: ByteSize = Field("2GiB", validate_default=True, description="The table's byte budget.")


def serve(arguments: list[str]) -> int:
    command = CommandLine("python -m replay", "Keep experience, and hand out batches of it.")
    command.add_settings("options", ReplayOptions)
    options = validate(ReplayOptions, command.given(arguments))

    from common.metrics import Metrics
    from common.transport import Listener
    from replay.server import ReplayServer

    with deferred_signals() as stop, Metrics("replay") as metrics:
        listener = Listener(options.bind, metrics.refusals, options.keys)
        with contextlib.closing(listener):
            server = ReplayServer(listener, options.memory, metrics)
            metrics.serve(options)
            log.info("listening on %s", options.bind)
            server.serve(stop)
    return stop.status


if __name__ == "__main__":
    run_command("replay", serve)
