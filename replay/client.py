"""The actor's and the learner's ends of the replay protocol. Neither ever blocks."""

import time
import uuid
from collections import Counter, deque
from collections.abc import Mapping

import numpy as np

from common.errors import InputError
from common.process import log
from common.specs import Arrays
from common.transport import HEARTBEAT_SECONDS, RECONNECTED, Link
from common.wire import Message
from replay.plan import TablePlan


class Writer:
    """Keeps each insert until the server acknowledges it."""

    def __init__(self, link: Link, most_in_flight: int = 2) -> None:
        self.link = link
        self._id = uuid.uuid4().hex
        self._most_in_flight = most_in_flight
        self._in_flight: dict[int, Message] = {}
        self._next_number = 0
        self._run_is_open = False

    @property
    def has_room(self) -> bool:
        return self._run_is_open and len(self._in_flight) < self._most_in_flight

    @property
    def acknowledged(self) -> int:
        return self._next_number - len(self._in_flight)

    def insert(self, chunks: Arrays, tallies: Mapping[str, float]) -> None:
        """The arrays are sent without a copy, so the caller must not change them afterwards."""
        number, self._next_number = self._next_number, self._next_number + 1
        oldest = min(self._in_flight, default=number)
        body = {"writer": self._id, "number": number, "oldest": oldest, "tallies": dict(tallies)}
        self._in_flight[number] = Message("insert", body=body, arrays=chunks)
        self.link.send(self._in_flight[number])

    def poll(self) -> None:
        for message in self.link.receive():
            self._run_is_open = message.run == self.link.run
            if message.kind == "refused":
                # A learner may be reopening the table with other columns; then we send again.
                log.warning("%s", self.link.refusal(message))
            elif message.kind == "ack":
                self._in_flight.pop(message.read("number", int), None)
            elif message.kind == RECONNECTED and self._run_is_open:
                for insert in self._in_flight.values():
                    self.link.send(insert)


class Reader:
    """Opens the run's table, on every reconnect too, and asks for samples ahead of need."""

    def __init__(self, link: Link, plan: TablePlan, samples: int, ahead: int) -> None:
        self.link = link
        self.is_open = False
        self.tables_lost = 0
        self.taken_from = ""  # the table behind the samples last taken
        self._plan = plan
        self._samples = samples
        self._ahead = ahead
        self._asked = 0
        self._ready: deque[Message] = deque()
        self._next_open = 0.0
        self._told_busy = False
        self._table = ""
        self._totals: dict[str, float] = {}
        self._news: Counter[str] = Counter()
        self._server_debt = 0.0

    @property
    def debt(self) -> float:
        """Samples that the inserts so far have paid for, and `take` has not yet returned."""
        return self._server_debt + len(self._ready) * self._samples

    def poll(self) -> None:
        heard = False
        for message in self.link.receive():
            heard = True
            self._handle(message)
        if heard and not self.is_open and time.monotonic() >= self._next_open:
            self._next_open = time.monotonic() + HEARTBEAT_SECONDS
            self.link.send(Message("open", body=self._plan.model_dump()))
        self._ask()

    def _handle(self, message: Message) -> None:
        if message.kind == "refused":
            refusal = self.link.refusal(message)
            raise refusal if self.is_open else InputError(*refusal.args)
        if message.kind == RECONNECTED:
            self.is_open, self._next_open = False, 0.0
        elif message.kind == "busy" and not self._told_busy:
            self._told_busy = True
            log.warning("%s serves another run; waiting for it to end", self.link.address)
        elif message.kind == "opened":
            self.is_open, self._asked = True, 0
            if message.read("table", str) != self._table:
                if self._table:
                    self.tables_lost += 1
                    log.warning("the replay server lost its table; waiting for it to warm up")
                self._table, self._totals = message.body["table"], message.read("totals", dict)
        elif message.kind == "batch":
            self._asked = max(0, self._asked - 1)
            self._ready.append(message)
        if message.body.get("table") == self._table:
            totals = message.read("totals", dict)
            self._news.update({key: n - self._totals.get(key, 0) for key, n in totals.items()})
            self._totals, self._server_debt = totals, message.read("debt", float)

    def _ask(self) -> None:
        while self.is_open and self._asked + len(self._ready) < self._ahead:
            self.link.send(Message("sample", body={"count": self._samples}))
            self._asked += 1

    def take(self) -> Arrays | None:
        if not self._ready:
            return None
        message = self._ready.popleft()
        self.taken_from = message.read("table", str)
        self._ask()
        return message.arrays

    def take_news(self) -> Counter[str]:
        """The steps and tallies that were inserted since the last call."""
        news, self._news = self._news, Counter()
        return news

    def set_priorities(self, table: str, keys: np.ndarray, priorities: np.ndarray) -> None:
        arrays = {"keys": keys, "priorities": priorities}
        self.link.send(Message("priorities", body={"table": table}, arrays=arrays))

    def close(self) -> None:
        """Frees the server for the next run at once."""
        if self.is_open:
            self.link.send(Message("close"))
        self.link.close()
