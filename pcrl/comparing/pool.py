"""Runs a comparison's trials as child processes, a few at a time."""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from common.config import Config
from common.config_files import to_toml
from common.errors import InputError, RunError
from common.process import deferred_signals, log
from learner.children import child_environment, start_child
from learner.options import TrainOptions
from pcrl.comparing.trial import Terms


def _start(run: Path, config: Config, terms: Terms, device: str, folder: str) -> subprocess.Popen:
    file = Path(folder, f"{config.algo}-{config.seed}.toml")
    file.write_text(to_toml(config), encoding="utf-8")
    options = TrainOptions(out=run, snapshots=terms.points, device=device).model_dump_json()
    arguments = ["pcrl.comparing.trial", str(file), options, terms.model_dump_json()]
    return start_child(arguments, child_environment(folder), stdout=subprocess.DEVNULL)


def run_trials(trials: Mapping[Path, Config], terms: Terms, jobs: int, device: str) -> int:
    """Returns 0, or the status of a signal once every trial has saved."""
    waiting, done = list(trials), 0
    running: dict[Path, subprocess.Popen] = {}
    with deferred_signals() as stop, tempfile.TemporaryDirectory(prefix="pcrl-") as folder:
        try:
            while (waiting or running) and not stop.status:
                while waiting and len(running) < jobs:
                    run = waiting.pop(0)
                    running[run] = _start(run, trials[run], terms, device, folder)
                time.sleep(0.05)
                for run in [run for run, process in running.items() if process.poll() is not None]:
                    with running.pop(run) as process:
                        if status := process.returncode:
                            error = InputError if status == InputError.status else RunError
                            raise error(f"{run} ended with status {status}")
                    done += 1
                    log.info("%s is done (%d of %d)", run, done, len(trials))
        finally:
            for process in running.values():
                process.terminate()
            for process in running.values():
                process.wait()  # with its stdin open, or it would end before it has saved
    return stop.status
