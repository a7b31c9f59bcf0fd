"""The learner's loop: take batches, update, publish, and keep the run's records."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch

from common.errors import RunError
from common.metrics import Metrics
from common.networks.base import Tensors
from common.policy_files import Checkpoint, checkpoint_path, save_checkpoint
from common.process import Stop, log
from common.specs import Arrays
from learner.crew import Crew, Validation, Weights
from learner.first_batch import FirstBatchWatch
from learner.journal import Journal
from learner.progress import Counters, Every, epsilon, learning_rate
from learner.readings import Readings
from learner.run_folder import RunFolder
from learner.snapshots import Snapshots
from learner.trainer import Trainer
from replay.plan import PROBABILITIES

CHECKPOINT_SECONDS = 15.0
_SHORT_NAMES = {"return_mean": "return", "steps_mean": "steps"}


class _Uploaded(NamedTuple):
    columns: Tensors
    set_priorities: Callable[[np.ndarray], None]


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
        self._metrics, self._snapshots = metrics, snapshots
        self._clock_zero = started - counters.seconds
        kept_bytes = folder.latest.state["journal_bytes"] if folder.latest else 0
        self._journal = Journal(folder.path, kept_bytes, counters.env_steps)
        best = folder.checkpoint("best")
        self._best_return = best.state["eval_return"] if best else -math.inf
        self._job: Validation | None = None
        self._prefetched: _Uploaded | None = None
        self._waited = 0.0  # in this turn of the loop
        self._saved_at: float | None = None
        metrics.add("checkpoint_timestamp_seconds", "The last save.", lambda: self._saved_at)

    def run(self, crew: Crew, stop: Stop, show: Callable[[float], None], timed: bool) -> None:
        """Train until the budget is spent or a signal comes. Unless `timed`, the clock
        decides only when to save."""
        counters = self._counters
        logs = Every(share=0.01, seconds=10 if timed else math.inf)
        validations = Every(share=0.05, seconds=120 if timed else math.inf)
        checkpoints = Every(seconds=CHECKPOINT_SECONDS)
        watch = FirstBatchWatch(crew, counters.env_steps)
        if not self._folder.latest:
            self._save()
        crew.publish(self.weights())
        self._keep_snapshot(crew)
        share, trained = 0.0, False
        try:
            while not stop.status and not (share >= 1 and trained):
                began, self._waited = time.monotonic(), 0.0
                samples = self._prefetched or self._fetch(crew)
                if samples is not None:
                    self._learn(crew, samples)
                share = self._count(crew)
                self._keep_snapshot(crew)
                show(share)
                if trained:
                    running = time.monotonic() - began
                    self._readings.add({"waiting": self._waited, "running": running})
                elif samples is None:
                    watch.check(share, counters.env_steps)
                    continue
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

    def _keep_snapshot(self, crew: Crew) -> None:
        if self._snapshots.is_due(crew.debt()):
            self._snapshots.save(self.weights().arrays)

    def _fetch(self, crew: Crew) -> _Uploaded | None:
        began = time.monotonic()
        samples = crew.take_samples()
        self._waited += time.monotonic() - began
        if samples is None:
            return None
        return _Uploaded(self._trainer.upload(samples.columns), samples.set_priorities)

    def _learn(self, crew: Crew, samples: _Uploaded) -> None:
        config, counters = self._config, self._counters
        count, size = len(samples.columns[PROBABILITIES]), config.learning.batch_size
        rate = learning_rate(config, counters.progress)
        results = []
        for start in range(0, count, size):
            batch = {name: rows[start : start + size] for name, rows in samples.columns.items()}
            results.append(self._trainer.update(batch, rate))
            counters.updates += 1
            crew.attend()
        # All that follows reads results, and so waits for a GPU.
        may_prefetch = self._trainer.runs_ahead and not self._snapshots.due_at
        self._prefetched = self._fetch(crew) if may_prefetch else None
        losses, errors = zip(*results, strict=True)
        if config.replay.priority_exponent:
            samples.set_priorities(torch.cat(errors).abs().cpu().numpy())
        self._readings.add({"loss": torch.stack(losses).sum().item(), "samples": count})
        if counters.updates % config.actor.weights_every < len(results):
            crew.publish(self.weights())

    def _count(self, crew: Crew) -> float:
        """Bring the counters up to date, and return the share of the budget that is used."""
        config, counters, news = self._config, self._counters, crew.take_news()
        self._metrics.beat()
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
        latest = Checkpoint(self._config, parts, state)
        save_checkpoint(checkpoint_path(self._folder.path, "latest"), latest)
        self._saved_at = time.time()

    def close(self) -> None:
        self._journal.close()
