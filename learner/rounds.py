"""A round: each learner takes some batches, and they all update on them in step."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from common import health
from common.config import Config
from common.networks.base import Tensors
from common.process import Stop
from learner.crew import SampleSource
from learner.group import Stance
from learner.trainer import Trainer
from replay.plan import PROBABILITIES


class _Uploaded(NamedTuple):
    columns: Tensors
    set_priorities: Callable[[np.ndarray], None]


class Round(NamedTuple):
    waited: float  # seconds, for samples or for the other learners
    updates: int = 0
    loss: float = 0.0  # summed over the updates


class Rounds:
    def __init__(
        self, config: Config, trainer: Trainer, source: SampleSource, prefetch: bool = True
    ) -> None:
        self._config, self._trainer, self._source = config, trainer, source
        self._prefetches = prefetch and trainer.runs_ahead
        self._held: _Uploaded | None = None
        self._waited = 0.0

    def play(self, stop: Stop, rate: float = 0.0, finished: bool = False) -> Round | None:
        """None when any learner has `finished` or must `stop`. The leader gives the `rate`."""
        self._waited = 0.0
        if not (self._held or finished or stop.status):
            self._fetch()
        began = time.monotonic()
        agreed = self._trainer.group.agree(Stance(stop.status, finished, self._held is None, rate))
        self._waited += time.monotonic() - began
        health.beat()
        if agreed.status or agreed.finished:
            stop.status = stop.status or int(agreed.status)
            return None
        if agreed.lacks_samples or self._held is None:
            self._source.attend()  # one that holds samples does not wait in `take_samples`
            return Round(self._waited)
        samples, self._held = self._held, None
        return self._learn(samples, agreed.rate)

    def _fetch(self) -> None:
        began = time.monotonic()
        samples = self._source.take_samples()
        self._waited += time.monotonic() - began
        if samples is not None:
            self._held = _Uploaded(self._trainer.upload(samples.columns), samples.set_priorities)

    def _learn(self, samples: _Uploaded, rate: float) -> Round:
        count, size = len(samples.columns[PROBABILITIES]), self._config.learning.batch_size
        results = []
        for start in range(0, count, size):
            batch = {name: rows[start : start + size] for name, rows in samples.columns.items()}
            results.append(self._trainer.update(batch, rate))
            self._source.attend()
            health.beat()
        # All that follows reads results, and so waits for a GPU.
        if self._prefetches:
            self._fetch()
        losses, errors = zip(*results, strict=True)
        if self._config.replay.priority_exponent:
            samples.set_priorities(torch.cat(errors).abs().cpu().numpy())
        return Round(self._waited, len(results), torch.stack(losses).sum().item())
