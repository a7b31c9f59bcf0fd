"""Puts the learner's parts together for one start of a run, and runs them."""

import contextlib

import torch

from actors.actor import Actor, validation
from actors.tasks.base import Task
from common.joint_size import check_training_fits
from common.metrics import Metrics
from common.process import Stop, log
from common.specs import Arrays
from learner.crew import Crew, SerialCrew, Validation
from learner.devices import choose_device
from learner.display import progress_display
from learner.launcher import Launcher
from learner.loop import Learner
from learner.options import TrainOptions
from learner.progress import Counters
from learner.readings import Readings
from learner.remote_crew import RemoteCrew
from learner.replay_plan import plan_replay
from learner.run_folder import RunFolder
from learner.snapshots import Snapshots
from learner.trainer import Trainer
from replay.table import chunks_within


def run_training(
    folder: RunFolder,
    task: Task,
    counters: Counters,
    options: TrainOptions,
    peers: Launcher | None,
    threads: int,
    stop: Stop,
    started: float,
) -> Arrays:
    """Train until the budget is spent or `stop` is set, in this process alone if there are no
    `peers`. Returns the weights that it saved last."""
    config, device = folder.config, choose_device(options.device)
    torch.set_num_threads(threads)
    spec = task.observer(1).spec
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
        check_training_fits(config, spec, 0, memory, "the GPU")
    trainer = Trainer(config, spec, device, options.eager)
    if folder.latest:
        trainer.restore(folder.latest.parts)
    plan = plan_replay(config, task, trainer.network.memory_spec, counters)
    if not options.replay:
        chunks_within(plan.table, config.replay.memory)
    metrics = Metrics("learner")
    readings = Readings(counters, plan.table.warm_up, metrics)
    snapshots = Snapshots(folder.path, config, options.snapshots, counters)
    pauses = [steps - counters.env_steps for steps in snapshots.due_at]

    with contextlib.ExitStack() as records:
        metrics.serve(options)
        records.callback(metrics.close)
        with contextlib.ExitStack() as training:
            crew: Crew
            if peers:
                crew = remote = RemoteCrew(folder, plan, peers, metrics)
                training.callback(remote.close)
            else:
                actor = Actor(config, task, key=counters.env_steps)
                crew = SerialCrew(actor, plan, config.replay.memory, pauses)
            folder.write_config()
            learner = Learner(folder, trainer, counters, readings, metrics, snapshots, started)
            records.callback(learner.close)
            log.info(
                "%s %s: %s parameters on %s, %s",
                "resuming" if counters.updates else "training",
                folder.path,
                f"{sum(weights.numel() for weights in trainer.network.parameters()):,}",
                device,
                peers.describe() if peers else "in one process",
            )
            show = training.enter_context(progress_display(counters, readings.latest))
            learner.run(crew, stop, show, timed=bool(peers or config.max_seconds))

        last = Validation(learner.weights(), counters.env_steps)
        if stop.status:
            return last.weights.arrays
        log.info("scoring the last weights")
        episodes = validation(config, task, last.weights.arrays)
        while not (stop.status or last.scores):
            last.scores = episodes.advance(1) or {}
            metrics.beat()
        if last.scores:
            learner.conclude(last)
    return last.weights.arrays
