"""One start of a run: from its settings to its folder, its processes and its summary."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from common.config import Config
from common.config_files import default_preset, load_config, overlay, own_modules, with_findings_of
from common.errors import InputError
from common.factories import is_main
from common.process import STARTED, deferred_signals, log, usable_cores, usable_memory
from learner.launcher import Launcher
from learner.options import TrainOptions
from learner.progress import Counters

if TYPE_CHECKING:
    from common.specs import InputSpec


class Ended(NamedTuple):
    status: int  # 0, or that of the signal which stopped it
    path: Path
    allow: tuple[str, ...]


def _is_serial(config: Config, options: TrainOptions) -> bool:
    if any(map(is_main, config.factories.values())):
        if options.asks_for_processes:
            raise InputError("actors cannot import a script or notebook: move its code to a module")
        return True
    if options.snapshots and (config.max_seconds or config.max_episodes):
        raise InputError("--snapshots needs --max-steps as the only budget")
    is_alone = usable_cores() == 1 and not options.asks_for_processes
    return options.serial or bool(options.snapshots) or is_alone


def _usual_actors(config: Config, spec: "InputSpec") -> int:
    # A step in Python costs more than learning from it, unless it has a picture.
    waits_for_steps = spec.columns and not (config.env.batched or spec.columns.pictures)
    return min(8, max(1, usable_cores() // (1 if waits_for_steps else 2)))


def start_run(
    source: str | None, options: TrainOptions, changes: Mapping[str, Any], started: float = STARTED
) -> Ended:
    """`started` is the moment, on the monotonic clock, from which this start's seconds count."""
    # Imports come as late as they can: --help needs none of these, and the children
    # start while this process loads torch.
    from actors.tasks import build_task
    from common.joint_size import check_training_fits
    from learner.run_folder import RunFolder, stored_config

    stored = stored_config(options.out) if options.out else None
    config = overlay(
        load_config(source or default_preset(changes)) if source or not stored else stored, changes
    )
    config = with_findings_of(stored, config)
    allow = (*options.allow, *own_modules(config, source, changes))
    options = options.model_copy(update={"allow": allow})
    serial, actors = _is_serial(config, options), options.actors
    task = build_task(config, allow)
    spec = task.observer(1).spec
    if actors is None:
        actors = 0 if serial or options.replay else _usual_actors(config, spec)
    threads = 1 if serial else min(8, max(1, usable_cores() - actors - 1))
    check_training_fits(config, spec, actors + serial, usable_memory())

    with RunFolder(options.out, Path(source or default_preset(changes)).stem, config) as folder:
        path = folder.path
        counters = Counters(**folder.latest.state["counters"]) if folder.latest else Counters()
        concluded = folder.latest and folder.latest.state["concluded"]
        if concluded and counters.share_of_budget(config) >= 1:
            log.info("%s has spent its budget; a larger one would extend it", path)
            return Ended(0, path, allow)
        folder.config = config = overlay(config, task.before_training())
        processes = Launcher(options, actors, config.replay.memory)
        with deferred_signals() as stop, contextlib.nullcontext() if serial else processes as peers:
            from learner.training import run_training

            weights = run_training(folder, task, counters, options, peers, threads, stop, started)
        if stop.status:
            log.info("saved; resume with --out %s", path)
        else:
            from learner.summary import show_summary

            show_summary(config, task, weights, path, counters.updates)
    return Ended(stop.status, path, allow)
