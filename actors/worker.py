"""An actor as a process: it follows whichever run its learner serves."""

import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass

from actors.actor import Actor
from actors.tasks import build_task
from common.addresses import host_of, with_host
from common.config import Config
from common.metrics import Metrics
from common.process import Stop, log
from common.schema import flatten, validate
from common.transport import HEARTBEAT_SECONDS, RECONNECTED, Link, wait
from common.wire import Message
from replay.client import Writer
from replay.plan import STARTS


@dataclass
class _Assignment:
    """What an actor holds for one start of a learner."""

    learner_start: str
    actor: Actor
    writer: Writer
    version: int = -1
    job: int = -1


class Worker:
    def __init__(self, learner: str, metrics: Metrics, allow: Collection[str]) -> None:
        self._metrics, self._allow = metrics, allow
        self._learner = Link(learner, metrics.refusals)
        self._work: _Assignment | None = None
        self._awaiting_news = True  # until the learner is first heard
        self._next_poll = 0.0
        self._steps = self._inserts = self._loads = 0
        metrics.add("env_steps_total", "Steps gathered for training.", lambda: self._steps)
        metrics.add("inserts_total", "Inserts sent.", lambda: self._inserts)
        metrics.add("weight_loads_total", "Versions of the weights loaded.", lambda: self._loads)
        metrics.add(
            "weights_version",
            "The updates behind the weights in use.",
            lambda: work.version if (work := self._work) else None,
        )

    def run(self, stop: Stop) -> None:
        while not stop.status:
            self._metrics.beat()
            for message in self._learner.receive():
                self._hear(message)
            self._poll_learner()
            if self._work is None:
                wait(self._learner)
            elif not self._advance(self._work):
                wait(self._learner, self._work.writer.link)
        self._leave()
        self._learner.close()

    def _advance(self, work: _Assignment) -> bool:
        """Do a little of each job that can go on. False if none could."""
        work.writer.poll()
        collecting = work.version >= 0 and work.writer.has_room
        if collecting:
            chunks, tallies = work.actor.collector.collect()
            work.writer.insert(chunks, tallies)
            self._steps += int(chunks[STARTS].sum())
            self._inserts += 1
            self._next_poll = 0.0
        # Validation gets the idle time, and only a small share while the learner is hungry.
        may_validate = not collecting or self._inserts % 4 == 0
        if may_validate and (scores := work.actor.validate_a_little(is_idle=not collecting)):
            body = {"start": work.learner_start, "job": work.job, "scores": scores}
            self._learner.send(Message("scores", body=body))
        return collecting or work.actor.is_validating

    def _poll_learner(self) -> None:
        if self._awaiting_news or time.monotonic() < self._next_poll:
            return
        work = self._work
        body = {"start": work.learner_start, "version": work.version} if work else {"start": ""}
        self._learner.send(Message("poll", body=body))
        self._awaiting_news, self._next_poll = True, time.monotonic() + HEARTBEAT_SECONDS

    def _hear(self, message: Message) -> None:
        """A poll is answered by any of setup, weights and validate, and then by `current`."""
        if message.kind == "refused":
            raise self._learner.refusal(message)
        if message.kind == RECONNECTED:
            self._awaiting_news, self._next_poll = False, 0.0
        elif message.kind == "current":
            self._awaiting_news = False
        elif message.kind == "setup":
            self._join(message)
        elif message.kind == "weights" and self._work:
            self._work.actor.load(message.arrays, message.read("epsilon", float))
            self._work.version = message.read("version", int)
            self._loads += 1
        elif message.kind == "validate" and self._work:
            self._work.actor.begin_validation(message.arrays)
            self._work.job = message.read("job", int)

    def _join(self, setup: Message) -> None:
        self._leave()
        config = validate(Config, flatten(setup.read("config", dict)), source="the learner")
        replay = setup.read("replay", str)
        if host_of(replay) == "0.0.0.0":
            replay = with_host(replay, host_of(self._learner.address) or "127.0.0.1")
        self._learner.run = setup.run
        self._work = _Assignment(
            learner_start=setup.read("start", str),
            actor=Actor(config, build_task(config, self._allow), key=uuid.uuid4().int),
            writer=Writer(Link(replay, self._metrics.refusals, setup.run)),
        )
        log.info("joined run %s, with replay at %s", setup.run, replay)

    def _leave(self) -> None:
        if self._work:
            self._work.writer.link.close()
        self._work = None
