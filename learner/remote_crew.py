"""Actors and replay as other processes, over ZeroMQ."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from common.metrics import Metrics
from common.specs import Arrays
from common.transport import wait
from learner.broadcast import Broadcast
from learner.crew import Validation, Weights
from replay.client import Reader


class RemoteCrew:
    def __init__(
        self, broadcast: Broadcast, reader: Reader, metrics: Metrics, supervise: Callable[[], None]
    ) -> None:
        self._broadcast = broadcast
        self._reader = reader
        self._supervise = supervise
        metrics.add("actors", "Actors heard from lately.", lambda: broadcast.actors)
        metrics.add("replay_losses_total", "Tables lost to a restart.", lambda: reader.tables_lost)

    def publish(self, weights: Weights) -> None:
        self._broadcast.weights = weights

    def validate(self, job: Validation) -> None:
        self._broadcast.validate(job)

    def take_samples(self) -> Arrays | None:
        self._supervise()
        self._reader.poll()
        samples = self._reader.take()
        if samples is None:
            wait(self._reader.link, self._broadcast.listener)
            self.attend()
            self._reader.poll()
            samples = self._reader.take()
        return samples

    def attend(self) -> None:
        self._broadcast.attend()

    def set_priorities(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        self._reader.set_priorities(keys, priorities)

    def take_news(self) -> Counter[str]:
        return self._reader.take_news()

    def debt(self) -> float:
        return self._reader.debt
