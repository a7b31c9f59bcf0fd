"""Actors and replay as other processes, over ZeroMQ."""

from collections import Counter
from functools import partial

from common.metrics import Metrics
from common.transport import Link, Listener, wait
from learner.broadcast import Broadcast
from learner.crew import Samples, Validation, Weights
from learner.launcher import Launcher
from learner.replay_plan import REQUESTS_AHEAD, ReplayPlan
from learner.run_folder import RunFolder
from replay.client import Reader
from replay.plan import KEYS


class RemoteCrew:
    def __init__(
        self, folder: RunFolder, plan: ReplayPlan, launcher: Launcher, metrics: Metrics
    ) -> None:
        self._launcher = launcher
        listener = Listener(launcher.learner, metrics.refusals)
        self._broadcast = broadcast = Broadcast(listener, folder.id, folder.config, launcher.replay)
        link = Link(launcher.replay, metrics.refusals, folder.id)
        self._reader = reader = Reader(link, plan.table, plan.request_samples, REQUESTS_AHEAD)
        metrics.add("actors", "Actors heard from lately.", lambda: broadcast.actors)
        metrics.add("replay_losses_total", "Tables lost to a restart.", lambda: reader.tables_lost)

    def publish(self, weights: Weights) -> None:
        self._broadcast.weights = weights

    def validate(self, job: Validation) -> None:
        self._broadcast.validate(job)

    def take_samples(self) -> Samples | None:
        reader = self._reader
        self._launcher.supervise()
        reader.poll()
        columns = reader.take()
        if columns is None:
            wait(reader.link, self._broadcast.listener)
            self.attend()
            reader.poll()
            columns = reader.take()
        if columns is None:
            return None
        keys = columns.pop(KEYS)
        return Samples(columns, partial(reader.set_priorities, reader.taken_from, keys))

    def attend(self) -> None:
        self._broadcast.attend()

    def take_news(self) -> Counter[str]:
        news = self._reader.take_news()
        if news["steps"]:
            self._launcher.note_progress()
        return news

    def debt(self) -> float:
        return self._reader.debt

    def missing_peer(self) -> str | None:
        if self._launcher.starts_all:
            return None
        return "an actor" if self._reader.is_open else f"a replay server at {self._launcher.replay}"

    def close(self) -> None:
        self._reader.close()
        self._broadcast.listener.close()
        self._launcher.stop()
