"""Puts the leading learner's parts together for one start of a run, and runs them."""

import contextlib
import uuid
from dataclasses import dataclass
from functools import partial

import torch

from actors.actor import Actor, validation
from actors.evaluation import despite_failures
from actors.tasks.base import Scores, Task
from common import health
from common.joint_size import check_training_fits
from common.metrics import Metrics
from common.networks import count_parameters
from common.process import Stop, log
from common.specs import Arrays
from learner.crew import Crew, SerialCrew, Validation
from learner.devices import choose_device
from learner.display import progress_display
from learner.follower import brief_followers
from learner.group import ALONE, DistributedGroup, connected
from learner.launcher import Launcher
from learner.loop import Learner
from learner.options import TrainOptions
from learner.progress import Counters
from learner.ranks import Rank
from learner.readings import Readings
from learner.remote_crew import RemoteCrew, Terms
from learner.replay_plan import checked_plan
from learner.run_folder import RunFolder
from learner.snapshots import Snapshots
from learner.trainer import Trainer


@dataclass
class Training:
    folder: RunFolder
    task: Task
    counters: Counters
    options: TrainOptions
    rank: Rank
    threads: int
    metrics: Metrics
    started: float  # when this start began, on the monotonic clock

    def run(self, peers: Launcher | None, stop: Stop) -> Arrays:
        """Train until the budget is spent or `stop` is set, in this process alone if there are no
        `peers`. Returns the weights that it saved last."""
        is_training = True
        self.metrics.add("training", "0 while the last weights are scored.", lambda: is_training)
        with contextlib.ExitStack() as records:
            with contextlib.ExitStack() as training:
                learner = self._train(peers, stop, records, training)
            is_training = False
            last = Validation(learner.weights(), self.counters.env_steps)
            if not stop.status:
                log.info("scoring the last weights")
                last.scores = despite_failures(partial(self._score, last.weights.arrays, stop))
            if last.scores:
                learner.conclude(last)
        return last.weights.arrays

    def _train(
        self,
        peers: Launcher | None,
        stop: Stop,
        records: contextlib.ExitStack,
        training: contextlib.ExitStack,
    ) -> Learner:
        """Peers and the display go on the `training` stack, which closes before the last weights
        are scored. The journal goes on `records`, which stays open for that score."""
        folder, counters, options, metrics = self.folder, self.counters, self.options, self.metrics
        config, spec = folder.config, self.task.observer(1).spec
        device, group = choose_device(options.device, self.rank), ALONE
        torch.set_num_threads(self.threads)
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            check_training_fits(config, spec, 0, memory, "the GPU")
        plan = checked_plan(config, self.task, counters, has_own_table=not options.replay)
        snapshots = Snapshots(folder.path, config, options.snapshots, counters)
        crew: Crew
        if peers:
            terms = Terms(folder.id, uuid.uuid4().hex, peers.shards, plan)
            crew = RemoteCrew(config, terms, peers, options.keys, metrics)
            training.enter_context(contextlib.closing(crew))
            if self.rank.learners > 1:
                training.enter_context(connected(self.rank, stop))
                brief_followers(folder, terms, device, self.threads)
                group = DistributedGroup(device, options.patience_seconds)
        else:
            pauses = [steps - counters.env_steps for steps in snapshots.due_at]
            actor = Actor(config, self.task, key=counters.env_steps)
            training.enter_context(health.stalls_raised())
            crew = SerialCrew(actor, plan, config.replay.memory, pauses)
        trainer = Trainer(config, spec, device, options.eager, group)
        if folder.latest:
            trainer.restore(folder.latest.parts)
        readings = Readings(counters, plan.table.warm_up, metrics)
        metrics.serve(options)
        folder.write_config()
        learner = Learner(folder, trainer, counters, readings, metrics, snapshots, self.started)
        records.callback(learner.close)
        log.info(
            "%s %s: %s parameters on %s, %s",
            "resuming" if counters.updates else "training",
            folder.path,
            f"{count_parameters(trainer.network):,}",
            device if group is ALONE else f"{group.size} learners ({device.type})",
            peers.describe() if peers else "in one process",
        )
        show = training.enter_context(progress_display(counters, readings.latest))
        learner.run(crew, stop, show, timed=bool(peers or config.max_seconds))
        return learner

    def _score(self, weights: Arrays, stop: Stop) -> Scores:
        """Empty if a signal comes first."""
        episodes, scores = validation(self.folder.config, self.task, weights), None
        while not (stop.status or scores):
            scores = episodes.advance(1)
        return scores or {}
