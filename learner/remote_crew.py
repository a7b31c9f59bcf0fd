"""Actors and replay as other processes, over ZeroMQ."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from common.config import Config
from common.metrics import Metrics
from common.transport import Link, Listener, wait
from learner.broadcast import Broadcast
from learner.crew import Validation, Weights
from learner.launcher import Launcher
from learner.replay_plan import REQUESTS_AHEAD, ReplayPlan
from replay.shards import Readers, Samples


class Terms(NamedTuple):
    """What all the learners of one start ask of replay."""

    run: str
    start: str
    shards: tuple[str, ...]
    plan: ReplayPlan


class RemoteSamples:
    def __init__(self, terms: Terms, rank: int, keys: Path | None, metrics: Metrics) -> None:
        links = [Link(address, metrics.refusals, terms.run, keys) for address in terms.shards]
        self._readers = Readers(links, *terms.plan, REQUESTS_AHEAD, terms.start, rank)
        self._ends: list[Link | Listener] = list(links)
        self._finished = False

    def take_samples(self) -> Samples | None:
        if (samples := self._readers.take()) is not None:
            return samples
        wait(*self._ends)
        self.attend()
        return self._readers.take()

    def attend(self) -> None:
        """Only the leader has actors to answer."""

    def close(self) -> None:
        self._readers.close(self._finished)


class RemoteCrew(RemoteSamples):
    def __init__(
        self, config: Config, terms: Terms, launcher: Launcher, keys: Path | None, metrics: Metrics
    ) -> None:
        self._launcher = launcher
        listener = Listener(launcher.learner, metrics.refusals, keys)
        self._broadcast = Broadcast(listener, terms.run, terms.start, config, terms.shards)
        super().__init__(terms, 0, keys, metrics)
        self._ends.append(listener)
        add, readers, shards = metrics.add, self._readers, len(terms.shards)
        add("actors", "Actors heard from lately.", lambda: self._broadcast.actors)
        add("replay_losses_total", "Tables lost to a restart.", lambda: readers.tables_lost)
        add("replay_shards", "Replay servers that the run uses.", lambda: shards)
        add("replay_shards_open", "Those that answer.", lambda: shards - len(readers.unreachable))

    def publish(self, weights: Weights) -> None:
        self._broadcast.weights = weights

    def validate(self, job: Validation) -> None:
        self._broadcast.validate(job)

    def attend(self) -> None:
        self._broadcast.attend()

    def take_news(self) -> Counter[str]:
        news = self._readers.take_news()
        if news["steps"]:
            self._launcher.note_progress()
        self._launcher.supervise()
        return news

    def debt(self) -> float:
        return self._readers.debt

    def missing_peer(self) -> str | None:
        if self._launcher.starts_all:
            return None
        unreachable = self._readers.unreachable
        if len(unreachable) < len(self._readers.links):
            return "an actor"
        return f"a replay server at {unreachable[0]}"

    def finish(self) -> None:
        self._finished = True

    def close(self) -> None:
        super().close()
        self._broadcast.listener.close()
        self._launcher.stop()
