"""The learner's loop: take batches, update, publish, and keep the run's records."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from common.errors import RunError
from common.metrics import Metrics
from common.policy_files import Checkpoint, checkpoint_path, save_checkpoint
from common.process import Stop, log
from common.specs import Arrays
from learner.checkpoints import free_reserve, save_latest, sound_best
from learner.crew import Crew, Validation, Weights
from learner.first_batch import FirstBatchWatch
from learner.journal import Journal
from learner.progress import Counters, Every, epsilon, learning_rate
from learner.readings import Readings
from learner.rounds import Round, Rounds
from learner.run_folder import RunFolder
from learner.snapshots import Snapshots
from learner.trainer import Trainer

CHECKPOINT_SECONDS = 15.0
_SHORT_NAMES = {"return_mean": "return", "steps_mean": "steps"}


def _check_finite(weights: Arrays) -> None:
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise RunError("the weights are no longer finite: resume with a lower --learning.rate")


class Learner:
    def __init__(
        self,
        folder: RunFolder,
        trainer: Trainer,
        counters: Counters,
        readings: Readings,
        metrics: Metrics,
        snapshots: Snapshots,
        started: float,
    ) -> None:
        """`started` is when this start began, on the monotonic clock."""
        self._folder, self._config = folder, folder.config
        self._trainer, self._counters, self._readings = trainer, counters, readings
        self._snapshots = snapshots
        self._clock_zero = started - counters.seconds
        kept_bytes = folder.latest.state["journal_bytes"] if folder.latest else 0
        self._journal = Journal(folder.path, kept_bytes, counters.env_steps)
        best = sound_best(folder.path)
        self._best_return = best.state["eval_return"] if best else -math.inf
        self._job: Validation | None = None
        self._saved_at: float | None = None
        metrics.add("checkpoint_timestamp_seconds", "The last save.", lambda: self._saved_at)

    def run(self, crew: Crew, stop: Stop, show: Callable[[float], None], timed: bool) -> None:
        """Train until the budget is spent or a signal comes. Unless `timed`, the clock
        decides only when to save."""
        config, counters = self._config, self._counters
        logs = Every(share=0.01, seconds=10 if timed else math.inf)
        validations = Every(share=0.05, seconds=120 if timed else math.inf)
        checkpoints = Every(seconds=CHECKPOINT_SECONDS)
        watch = FirstBatchWatch(crew, counters.env_steps, has_deadline=bool(config.max_seconds))
        if not self._folder.latest:
            self._save()
        crew.publish(self.weights())
        self._keep_snapshot(crew)
        rounds = Rounds(config, self._trainer, crew, prefetch=not self._snapshots.due_at)
        share, trained, began = 0.0, False, time.monotonic()
        # Killed while it scored the last weights, a run has only that left to do.
        finished = min(counters.progress, counters.share_of_budget(config)) >= 1
        try:
            while played := rounds.play(stop, learning_rate(config, counters.progress), finished):
                self._note_updates(crew, played)
                share = self._count(crew)
                self._keep_snapshot(crew)
                show(share)
                before, began = began, time.monotonic()
                if trained:
                    self._readings.add({"waiting": played.waited, "running": began - before})
                elif not played.updates:
                    finished = watch.has_ended(share, counters)
                    continue
                finished = share >= 1
                trained = True
                if logs.is_due(share, counters.seconds):
                    self._write_line()
                if self._job and self._job.scores:
                    self._record_validation(self._job)
                if not self._job and validations.is_due(share, counters.seconds) and share < 1:
                    self._job = Validation(self.weights(), counters.env_steps)
                    crew.validate(self._job)
                if checkpoints.is_due(share, counters.seconds):
                    self._save()
        finally:
            if trained:  # a start that only waited takes nothing from the budget
                self._save()
        if finished:
            crew.finish()

    def _keep_snapshot(self, crew: Crew) -> None:
        if self._snapshots.is_due(crew.debt()):
            self._snapshots.save(self.weights().arrays)

    def _note_updates(self, crew: Crew, played: Round) -> None:
        config, counters = self._config, self._counters
        counters.updates += played.updates
        samples = played.updates * config.learning.batch_size * self._trainer.group.size
        self._readings.add({"loss": played.loss, "samples": samples})
        if counters.updates % config.actor.weights_every < played.updates:
            crew.publish(self.weights())

    def _count(self, crew: Crew) -> float:
        """Bring the counters up to date, and return the share of the budget that is used."""
        config, counters, news = self._config, self._counters, crew.take_news()
        self._readings.add(news)
        counters.seconds = time.monotonic() - self._clock_zero
        counters.env_steps += int(news["steps"])
        counters.episodes += int(news["episodes"])
        if news["refused_steps"] and not counters.refused_steps:
            log.warning("refusing steps whose reward or observation is not finite")
        counters.refused_steps += int(news["refused_steps"])
        unlearned = max(0.0, crew.debt()) / config.replay.samples_per_insert
        share = counters.share_of_budget(config, unlearned)
        counters.progress = max(counters.progress, min(share, 1.0))
        return share

    def weights(self) -> Weights:
        """A copy of the network, to publish or validate."""
        arrays = self._trainer.network.weights()
        _check_finite(arrays)
        return Weights(self._counters.updates, arrays, epsilon(self._config, self._counters))

    def _write_line(self, **more: float) -> None:
        line = self._readings.line() | self._trainer.readings() | more
        line["epsilon"] = epsilon(self._config, self._counters)
        line["learning_rate"] = learning_rate(self._config, self._counters.progress)
        self._readings.latest.update(line)
        self._journal.write(line)

    def _record_validation(self, job: Validation) -> None:
        self._job = None
        scores = {f"eval_{_SHORT_NAMES.get(name, name)}": n for name, n in job.scores.items()}
        scores |= {"eval_updates": job.weights.version, "eval_env_steps": job.env_steps}
        self._write_line(**scores)
        if scores["eval_return"] >= self._best_return:
            self._best_return = scores["eval_return"]
            best = Checkpoint(self._config, {"network": job.weights.arrays}, scores)
            save_checkpoint(checkpoint_path(self._folder.path, "best"), best)

    def conclude(self, last: Validation) -> None:
        """Record the validation of the final weights."""
        self._counters.seconds = time.monotonic() - self._clock_zero
        self._record_validation(last)
        self._save(concluded=True)

    def _save(self, concluded: bool = False) -> None:
        parts = self._trainer.save()
        for arrays in parts.values():
            _check_finite(arrays)
        state = {
            "counters": asdict(self._counters),
            "journal_bytes": self._journal.size,
            "concluded": concluded,
        }
        save_latest(self._folder.path, Checkpoint(self._config, parts, state))
        self._saved_at = time.time()

    def close(self) -> None:
        self._journal.close()
        free_reserve(self._folder.path)
