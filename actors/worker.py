"""An actor as a process: it follows whichever run its learner serves."""

import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from actors.actor import Actor
from actors.tasks import build_task
from common import health
from common.addresses import Addresses, as_dialled, host_of
from common.config import Config
from common.errors import InputError
from common.maps import TASKS
from common.metrics import Metrics
from common.process import Stop, log
from common.schema import flatten, validate
from common.transport import HEARTBEAT_SECONDS, RECONNECTED, Link, wait
from common.wire import Message, WireError, check_arrays
from replay.plan import STARTS
from replay.shards import Writers

_LONGEST_PAUSE_SECONDS = 10.0


@dataclass
class _Assignment:
    """What an actor holds for one start of a learner."""

    learner_start: str
    actor: Actor
    writers: Writers
    version: int = -1
    job: int = -1


def _read_setup(setup: Message) -> tuple[Config, tuple[str, ...]]:
    try:
        config = validate(Config, flatten(setup.read("config", dict)))
        shards = TypeAdapter(Addresses).validate_python(setup.read("replay", list))
    except (InputError, RecursionError, TypeError, ValueError) as error:
        raise WireError(f"bad setup: {error}") from None
    if "\n" not in config.env.map and config.env.map not in TASKS and not config.env.is_generated:
        raise WireError("bad setup: env.map names a file, and an actor opens none for a learner")
    return config, shards


class Worker:
    def __init__(
        self, learner: str, metrics: Metrics, allow: Collection[str], keys: Path | None
    ) -> None:
        self._refusals, self._allow, self._keys = metrics.refusals, allow, keys
        self._learner = Link(learner, metrics.refusals, keys=keys)
        self._work: _Assignment | None = None
        self._awaiting_news = True  # until the learner is first heard
        self._poll_soon()
        self._steps = self._inserts = self._acks = self._loads = 0
        metrics.add("env_steps_total", "Steps gathered for training.", lambda: self._steps)
        metrics.add("inserts_total", "Inserts sent.", lambda: self._inserts)
        metrics.add("acknowledged_inserts_total", "Inserts that replay took.", lambda: self._acks)
        metrics.add("weight_loads_total", "Versions of the weights loaded.", lambda: self._loads)
        metrics.add(
            "weights_version",
            "The updates behind the weights in use.",
            lambda: work.version if (work := self._work) else None,
        )

    def run(self, stop: Stop) -> None:
        while not stop.status:
            health.beat()
            self._learner.attend(self.hear)
            self._poll_learner()
            if self._work is None:
                wait(self._learner)
            elif not self._advance(self._work):
                wait(self._learner, *self._work.writers.links)
        self._leave()
        self._learner.close()

    def _advance(self, work: _Assignment) -> bool:
        """Do a little of each job that can go on. False if none could."""
        self._acks += work.writers.poll()
        collecting = work.version >= 0 and work.writers.has_room
        if collecting:
            chunks, tallies = work.actor.collector.collect()
            work.writers.insert(chunks, tallies)
            self._steps += int(chunks[STARTS].sum())
            self._inserts += 1
            self._poll_soon()
        # Validation gets the idle time, and only a small share while the learner is hungry.
        may_validate = not collecting or self._inserts % 4 == 0
        if may_validate and (scores := work.actor.validate_a_little(is_idle=not collecting)):
            body = {"start": work.learner_start, "job": work.job, "scores": scores}
            self._learner.send(Message("scores", body=body))
        return collecting or work.actor.is_validating

    def _poll_soon(self) -> None:
        self._next_poll = self._last_busy = time.monotonic()

    def _poll_learner(self) -> None:
        if self._awaiting_news or time.monotonic() < self._next_poll:
            return
        work = self._work
        body = {"start": work.learner_start, "version": work.version} if work else {"start": ""}
        self._learner.send(Message("poll", body=body))
        # Many actors that the rate limiter holds up would swamp the learner with their pulls.
        now = time.monotonic()
        pause = min(max(HEARTBEAT_SECONDS, (now - self._last_busy) / 4), _LONGEST_PAUSE_SECONDS)
        self._awaiting_news, self._next_poll = True, now + pause

    def hear(self, message: Message) -> None:
        """A poll is answered by any of setup, weights and validate, and then by `current`."""
        if message.kind == RECONNECTED:
            self._awaiting_news = False
            self._poll_soon()
        elif message.kind == "refused" and not self._learner.run:
            reason = message.read("reason", str)
            raise InputError(f"{self._learner.address} refused this actor: {reason:.300}")
        elif message.kind in ("current", "refused"):
            self._awaiting_news = False
        elif message.kind == "setup":
            self._join(message)
        elif message.kind in ("weights", "validate"):
            if self._work:
                self._take_weights(self._work, message)
        elif message.kind != "pong":
            raise WireError(f"an actor takes no {message.kind!r:.40}")

    def _take_weights(self, work: _Assignment, message: Message) -> None:
        if message.run != self._learner.run:
            raise WireError(f"run id {message.run!r:.40} is not the one that this actor joined")
        check_arrays(message.arrays, work.actor.weight_specs)
        if message.kind == "validate":
            work.job = message.read("job", int)
            work.actor.begin_validation(message.arrays)
        else:
            epsilon, work.version = message.read("epsilon", float), message.read("version", int)
            work.actor.load(message.arrays, epsilon)
            self._loads += 1

    def _join(self, setup: Message) -> None:
        start = setup.read("start", str)
        if self._work and (start, setup.run) == (self._work.learner_start, self._learner.run):
            return  # the answer to a poll that had waited out a reconnect
        self._leave()
        config, shards = _read_setup(setup)
        actor = Actor(config, build_task(config, self._allow), key=uuid.uuid4().int)
        shards = tuple(as_dialled(shard, host_of(self._learner.address)) for shard in shards)
        links = [Link(shard, self._refusals, setup.run, self._keys) for shard in shards]
        self._learner.run, self._work = setup.run, _Assignment(start, actor, Writers(links))
        log.info("joined run %.40r, with replay at %s", setup.run, ", ".join(shards))

    def _leave(self) -> None:
        if self._work:
            self._work.writers.close()
        self._work = None
