"""One start of a run: from its settings to its folder, its processes and its summary."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from common import health
from common.config import Config
from common.config_files import default_preset, load_config, overlay, own_modules, with_findings_of
from common.errors import InputError, RunError
from common.factories import is_main
from common.process import STARTED, deferred_signals, log, usable_cores, usable_memory
from learner.checks import check_access, check_only
from learner.launcher import Launcher
from learner.options import TrainOptions
from learner.progress import Counters
from learner.ranks import Rank, own_rank

if TYPE_CHECKING:
    from common.specs import InputSpec


class Ended(NamedTuple):
    status: int  # 0, or that of the signal which stopped it
    path: Path | None  # None after --check, and for a learner of rank above 0
    allow: tuple[str, ...]


def _is_serial(config: Config, options: TrainOptions, rank: Rank) -> bool:
    needs_processes = options.asks_for_processes or rank.learners > 1
    if rank.learners > 1 and (options.serial or options.snapshots):
        raise InputError("--serial and --snapshots are for one learner, and torchrun started more")
    if options.snapshots and (config.max_seconds or config.max_episodes):
        raise InputError("--snapshots needs --max-steps as the only budget")
    if any(map(is_main, config.factories.values())):
        if needs_processes:
            raise InputError("actors cannot import a script or notebook: move its code to a module")
        return True
    is_alone = usable_cores() == 1 and not needs_processes
    return options.serial or bool(options.snapshots) or is_alone


def _usual_actors(config: Config, spec: InputSpec) -> int:
    # A step in Python costs more than learning from it, unless it has a picture.
    waits_for_steps = spec.columns and not (config.env.batched or spec.columns.pictures)
    return min(8, max(1, usable_cores() // (1 if waits_for_steps else 2)))


@contextlib.contextmanager
def _full_disk_explained(path: Path) -> Iterator[None]:
    from common.files import is_out_of_space

    try:
        yield
    except OSError as error:
        if not is_out_of_space(error):
            raise
        raise RunError(
            f"cannot write to {path}: {error.strerror}. Its checkpoints are whole; make room, and "
            f"resume with --out {path}"
        ) from None


def start_run(
    source: str | None, options: TrainOptions, changes: Mapping[str, Any], started: float = STARTED
) -> Ended:
    """`started` is the moment, on the monotonic clock, from which this start's seconds count."""
    rank = own_rank()
    if rank.number and not options.check:
        from learner.follower import follow

        return Ended(follow(rank, source, options, changes), None, options.allow)

    # Imports come as late as they can: --help needs none of these, and the children
    # start while this process loads torch.
    from actors.tasks import build_task
    from common.joint_size import check_training_fits
    from common.metrics import Metrics
    from learner.run_folder import RunFolder, current_summary, stored_config

    stored = stored_config(options.out) if options.out else None
    preset_or_file = source or default_preset(changes)
    base = stored if stored and not source else load_config(preset_or_file)
    config = with_findings_of(stored, overlay(base, changes))
    allow = (*options.allow, *own_modules(config, source, changes))
    options = options.model_copy(update={"allow": allow})
    serial, actors = _is_serial(config, options, rank), options.actors
    check_access(options, rank)
    task = build_task(config, allow)
    spec = task.observer(1).spec
    if actors is None:
        actors = 0 if serial or options.replay else _usual_actors(config, spec)
    threads = 1 if serial else min(8, max(1, (usable_cores() - actors - 1) // rank.local_learners))
    check_training_fits(config, spec, actors + serial, usable_memory())
    if options.check:
        check_only(config, task, options)
        return Ended(0, None, allow)

    with RunFolder(options.out, Path(preset_or_file).stem, config) as folder:
        path = folder.path
        counters = Counters(**folder.latest.state["counters"]) if folder.latest else Counters()
        concluded = folder.latest and folder.latest.state["concluded"]
        is_spent = concluded and counters.share_of_budget(config) >= 1
        # A start that was killed after the last score has still to write the summary.
        if is_spent and current_summary(path, counters.updates):
            log.info("%s has spent its budget; a larger one would extend it", path)
            health.report_ready()  # or systemd would take the exit for a failure
            if rank.learners > 1:
                from learner.follower import dismiss_followers

                dismiss_followers(rank)
            return Ended(0, path, allow)
        folder.config = config = overlay(config, task.before_training())
        launcher = Launcher(options, actors, config.replay.memory, rank.local_learners)
        with _full_disk_explained(path), Metrics("learner") as metrics:
            with (
                deferred_signals() as stop,
                contextlib.nullcontext() if serial else launcher as peers,
            ):
                from learner.training import Training

                training = Training(
                    folder, task, counters, options, rank, threads, metrics, started
                )
                weights = training.run(peers, stop)
            if stop.status:
                log.info("saved; resume with --out %s", path)
            else:
                from learner.summary import show_summary

                show_summary(config, task, weights, path, counters.updates)
    return Ended(stop.status, path, allow)
