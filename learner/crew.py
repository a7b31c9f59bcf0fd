"""What the learner's loop needs of actors and replay, and those two in its own process."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from actors.actor import Actor
from actors.tasks.base import Scores
from common.specs import Arrays
from learner.replay_plan import ReplayPlan
from replay.plan import KEYS, STARTS
from replay.shards import Samples
from replay.table import Table


@dataclass
class Weights:
    version: int  # the updates behind them
    arrays: Arrays
    epsilon: float


@dataclass
class Validation:
    """A job for any one actor, which fills in the scores."""

    weights: Weights
    env_steps: int
    scores: Scores = field(default_factory=dict)


class SampleSource(Protocol):
    def take_samples(self) -> Samples | None:
        """None comes after a short wait."""

    def attend(self) -> None:
        """Answer whoever is waiting. Called between updates."""


class Crew(SampleSource, Protocol):
    def publish(self, weights: Weights) -> None: ...

    def validate(self, job: Validation) -> None:
        """Hand the job out, and return at once."""

    def take_news(self) -> Counter[str]:
        """The steps, episodes and returns that were inserted since the last call."""

    def debt(self) -> float:
        """Samples that the learner still has to take for the steps so far."""

    def missing_peer(self) -> str | None:
        """Names a process that the run needs, and that someone else has to start."""

    def finish(self) -> None:
        """The budget is spent."""


class SerialCrew:
    """Collects only when the rate limiter asks for it, so no clock decides anything."""

    def __init__(
        self, actor: Actor, plan: ReplayPlan, memory: int, pauses: Sequence[int] = ()
    ) -> None:
        """No insert goes past one of the `pauses`, which count the steps of this start."""
        self._actor, self._pauses = actor, pauses
        self._held_back: Arrays | None = None
        self._table = Table(plan.table, memory)
        self._request_samples = plan.request_samples
        self._told: dict[str, float] = {}
        self._weights: Weights | None = None
        self._job: Validation | None = None

    def publish(self, weights: Weights) -> None:
        self._weights = weights

    def validate(self, job: Validation) -> None:
        self._job = job
        self._actor.begin_validation(job.weights.arrays)

    def take_samples(self) -> Samples | None:
        if self._job and (scores := self._actor.validate_a_little()):
            self._job.scores = scores
        if self._table.limiter.may_sample:
            columns = self._table.sample(self._request_samples)
            return Samples(columns, partial(self._table.set_priorities, columns.pop(KEYS)))
        if self._weights:
            self._actor.load(self._weights.arrays, self._weights.epsilon)
            self._weights = None
        self._insert()
        return None

    def _insert(self) -> None:
        held_back, inserted = self._held_back, self._table.limiter.inserted
        chunks, tallies = (held_back, Counter()) if held_back else self._actor.collector.collect()
        room = min((pause - inserted for pause in self._pauses if pause > inserted), default=np.inf)
        starts = chunks[STARTS]
        later = starts & (starts.cumsum().reshape(starts.shape) > room)
        self._table.insert(chunks | {STARTS: starts & ~later}, tallies)
        self._held_back = chunks | {STARTS: later} if later.any() else None

    def attend(self) -> None:
        """No one waits in a serial run."""

    def take_news(self) -> Counter[str]:
        news: Counter[str] = Counter()
        news.update(totals := self._table.totals())
        news.subtract(self._told)
        self._told = totals
        return news

    def debt(self) -> float:
        return self._table.limiter.debt

    def missing_peer(self) -> None:
        """A serial run has no peers."""

    def finish(self) -> None:
        """There is no one to tell."""
