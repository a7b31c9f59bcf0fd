"""The actor's and the learner's ends of the protocol with one server. Neither ever blocks."""

import time
import uuid
from collections import Counter, deque
from collections.abc import Mapping

import numpy as np

from common.errors import InputError
from common.process import log
from common.specs import Arrays
from common.transport import HEARTBEAT_SECONDS, RECONNECTED, Link
from common.wire import Message, WireError, check_arrays
from replay.plan import TablePlan


class Writer:
    """Sends an insert only with the server's leave, and keeps it until it is acknowledged."""

    def __init__(self, link: Link, most_in_flight: int = 2) -> None:
        self.link = link
        self._id = uuid.uuid4().hex
        self._most_in_flight = most_in_flight
        self._in_flight: dict[int, Message] = {}
        self._to_resend: list[int] = []
        self._next_number = self._leaves = 0
        self._run_is_open = False

    @property
    def has_room(self) -> bool:
        return (
            self._run_is_open and self._leaves > 0 and len(self._in_flight) < self._most_in_flight
        )

    @property
    def acknowledged(self) -> int:
        return self._next_number - len(self._in_flight)

    def insert(self, chunks: Arrays, tallies: Mapping[str, float]) -> None:
        """The arrays are sent without a copy, so the caller must not change them afterwards."""
        number, self._next_number = self._next_number, self._next_number + 1
        oldest = min(self._in_flight, default=number)
        body = {"writer": self._id, "number": number, "oldest": oldest, "tallies": dict(tallies)}
        self._in_flight[number] = Message("insert", body=body, arrays=chunks)
        self._send(number)

    def _send(self, number: int) -> None:
        if number in self._in_flight:
            self._leaves -= 1
            self.link.send(self._in_flight[number])

    def poll(self) -> None:
        self.link.attend(self.handle)

    def handle(self, message: Message) -> None:
        # A refusal names no run, so what was refused is sent again after the next heartbeat.
        was_open, self._run_is_open = self._run_is_open, message.run == self.link.run
        if not self._run_is_open:
            return
        if message.kind == RECONNECTED or not was_open:
            self._leaves, self._to_resend = 0, list(self._in_flight)
            for number in range(-self._most_in_flight, 0):  # which no insert has
                self.link.send(Message("ask", body={"writer": self._id, "number": number}))
        if message.kind == "ack":
            self._in_flight.pop(message.read("number", int), None)
            self._leaves = min(self._leaves + 1, self._most_in_flight)
            while self._leaves > 0 and self._to_resend:
                self._send(self._to_resend.pop(0))


class Reader:
    """Opens the run's table, on every reconnect too, and asks for samples ahead of need."""

    def __init__(
        self, link: Link, plan: TablePlan, samples: int, ahead: int, start: str, rank: int = 0
    ) -> None:
        """Learners that train together share a `start`, and differ in `rank`."""
        self.link = link
        self.is_open = False
        self.tables_lost = 0
        self.taken_from = ""  # the table behind the samples last taken
        self._opening = {"plan": plan.model_dump(), "start": start, "rank": rank}
        self._batch_specs = plan.batch_specs(samples)
        self._samples = samples
        self._ahead = ahead
        self._asked = 0
        # Requests that crossed a second `opened` are answered too.
        self._ready: deque[tuple[str, Arrays]] = deque(maxlen=4 * ahead)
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
        heard = self.link.attend(self.handle)
        if heard and not self.is_open and time.monotonic() >= self._next_open:
            self._next_open = time.monotonic() + HEARTBEAT_SECONDS
            self.link.send(Message("open", body=self._opening))
        self._ask()

    def handle(self, message: Message) -> None:
        if message.kind == RECONNECTED:
            self.is_open, self._next_open = False, 0.0
        elif message.kind == "refused":
            if message.body.get("of") in ("open", "ping", "") and not self._table:
                reason = message.read("reason", str)
                raise InputError(f"{self.link.address} refused this run: {reason:.300}")
        elif message.kind == "busy":
            if not self._told_busy:
                log.warning("%s serves another run; waiting for it to end", self.link.address)
            self._told_busy = True
        elif message.kind in ("opened", "batch") or "totals" in message.body:
            self._hear_table(message)

    def _hear_table(self, message: Message) -> None:
        self._asked = max(0, self._asked - (message.kind == "batch"))
        if message.run != self.link.run:
            raise WireError(f"run id {message.run!r:.40} is not ours")
        table, totals = message.read("table", str), message.read_numbers("totals")
        self._server_debt = message.read("debt", float)
        if message.kind == "opened":
            self.is_open, self._asked = True, 0
            if table != self._table:
                if self._table:
                    self.tables_lost += 1
                    log.warning("%s lost its table; waiting for it to warm up", self.link.address)
                self._table, self._totals = table, totals
        elif message.kind == "batch":
            check_arrays(message.arrays, self._batch_specs)
            self._ready.append((table, message.arrays))
        if table == self._table:
            self._news.update({key: n - self._totals.get(key, 0) for key, n in totals.items()})
            self._totals = totals

    def _ask(self) -> None:
        while self.is_open and self._asked + len(self._ready) < self._ahead:
            self.link.send(Message("sample", body={"count": self._samples}))
            self._asked += 1

    def take(self) -> Arrays | None:
        if not self._ready:
            return None
        self.taken_from, columns = self._ready.popleft()
        self._ask()
        return columns

    def take_news(self) -> Counter[str]:
        """The steps and tallies that were inserted since the last call."""
        news, self._news = self._news, Counter()
        return news

    def set_priorities(self, table: str, keys: np.ndarray, priorities: np.ndarray) -> None:
        arrays = {"keys": keys, "priorities": priorities}
        self.link.send(Message("priorities", body={"table": table}, arrays=arrays))

    def close(self, finished: bool = False) -> None:
        """Frees the server for the next run at once. A run that is not `finished` will resume."""
        if self.is_open and self._opening["rank"] == 0:
            self.link.send(Message("close", body={"finished": finished}))
        self.link.close()
