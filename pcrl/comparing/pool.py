"""Runs trials as child processes, a few at a time."""

import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from common.config import Config
from common.config_files import to_toml
from common.errors import InputError, RunError
from common.process import deferred_signals, log, usable_cores, usable_memory
from learner.children import child_environment, start_child
from learner.options import TrainOptions
from pcrl.comparing.trial import Trial

_PROCESS_BYTES = 1 << 29


def _start(module: str, run: Path, trial: Trial, device: str, file: Path) -> subprocess.Popen:
    file.write_text(to_toml(trial.config), encoding="utf-8")
    options = TrainOptions(out=run, snapshots=trial.terms.points, device=device).model_dump_json()
    arguments = [module, str(file), options, trial.terms.model_dump_json()]
    return start_child(arguments, child_environment(str(file.parent)), stdout=subprocess.DEVNULL)


def usual_jobs(configs: Iterable[Config]) -> int:
    """One on each core, as far as the memory goes."""
    largest = max((config.replay.memory for config in configs), default=0)
    return max(1, min(usable_cores(), usable_memory() // (largest + _PROCESS_BYTES)))


def run_trials(trials: Mapping[Path, Trial], jobs: int, device: str, module: str) -> int:
    """Each is a process of `module`. Returns 0, or a signal's status once every trial has saved."""
    waiting, done = list(trials), 0
    running: dict[Path, subprocess.Popen] = {}
    with deferred_signals() as stop, tempfile.TemporaryDirectory(prefix="pcrl-") as folder:
        try:
            while (waiting or running) and not stop.status:
                while waiting and len(running) < jobs:
                    run = waiting.pop(0)
                    file = Path(folder, f"{len(waiting)}.toml")
                    running[run] = _start(module, run, trials[run], device, file)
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
    if stop.status:
        log.info("saved; the same command resumes")
    return stop.status
