"""The train command: from flags to a run folder, its processes and its summary."""

import contextlib
from pathlib import Path
from typing import Any

from common.config import Config
from common.config_files import DEFAULT_PRESET, PRESETS, load_config, overlay, own_modules
from common.flags import CommandLine, take
from common.process import deferred_signals, log, usable_cores, usable_memory
from common.schema import validate
from learner.launcher import Launcher
from learner.options import TrainOptions
from learner.progress import Counters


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
    source, options, changes = parse(arguments, program)

    # Imports come as late as they can: --help needs none of these, and the children
    # start while this process loads torch.
    from actors.tasks import build_task
    from common.joint_size import check_training_fits
    from learner.run_folder import RunFolder, stored_config

    stored = stored_config(options.out) if options.out and not source else None
    config = overlay(stored or load_config(source or DEFAULT_PRESET), changes)
    allow = (*options.allow, *own_modules(config, source, changes))
    options = options.model_copy(update={"allow": allow})
    task = build_task(config, allow)
    for remark in task.remarks:
        log.info(remark)
    cores = usable_cores()
    serial = options.serial or (cores == 1 and not options.asks_for_processes)
    actors = options.actors
    if actors is None:
        actors = 0 if serial or options.replay else min(8, max(1, cores // 2))
    threads = 1 if serial else min(8, max(1, cores - actors - 1))
    check_training_fits(config, task.observer(1).spec, actors + serial, usable_memory())

    with RunFolder(options.out, Path(source or DEFAULT_PRESET).stem, config) as folder:
        path = folder.path
        counters = Counters(**folder.latest.state["counters"]) if folder.latest else Counters()
        concluded = folder.latest and folder.latest.state["concluded"]
        if concluded and counters.share_of_budget(config) >= 1:
            log.info("%s has spent its budget; a larger one would extend it", path)
            return 0
        processes = Launcher(options, actors, config.replay.memory)
        with deferred_signals() as stop, contextlib.nullcontext() if serial else processes as peers:
            from learner.training import run_training

            weights = run_training(folder, task, counters, options, peers, threads, stop)
        if stop.status:
            log.info("saved; resume with --out %s", path)
            return stop.status

        from learner.summary import show_summary

        show_summary(config, task, weights, path)
    return 0
