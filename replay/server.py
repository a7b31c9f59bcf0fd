"""Serves one table to a run's learners and actors."""

import time
import uuid
from collections import deque
from collections.abc import Callable

from pydantic import ValidationError

from common import health
from common.errors import InputError
from common.metrics import Metrics
from common.process import Stop, log
from common.transport import Listener, wait
from common.wire import Message, WireError
from replay.acks import HeldAcks
from replay.plan import TablePlan
from replay.seen import SeenInserts
from replay.table import Table, chunks_within

LEARNER_SILENCE_SECONDS = 10.0
_LEAST_AWAITED = 4
_MOST_LEARNERS = 1024
_MOST_REQUESTS = 16 * _MOST_LEARNERS


def _sender(message: Message) -> tuple[str, int]:
    if len(writer := message.read("writer", str)) > 64:
        raise WireError("the writer's name is too long")
    return writer, message.read("number", int)


class _Learners:
    """The ranks of one start of a run."""

    def __init__(self, start: str | None = None) -> None:
        self.start = start
        self.heard: dict[bytes, float] = {}
        self.requests: deque[tuple[bytes, int]] = deque(maxlen=_MOST_REQUESTS)
        self._peers: dict[int, bytes] = {}

    @property
    def lively(self) -> list[bytes]:
        since = time.monotonic() - LEARNER_SILENCE_SECONDS
        return [peer for peer, heard in list(self.heard.items()) if heard > since]

    def seat(self, rank: int, peer: bytes) -> None:
        """A rank that opens again also asks again."""
        before = self._peers.get(rank, b"")
        self.heard.pop(before, None)
        self.requests = deque((one for one in self.requests if one[0] != before), _MOST_REQUESTS)
        self._peers[rank], self.heard[peer] = peer, time.monotonic()


class ReplayServer:
    def __init__(self, listener: Listener, budget: int, metrics: Metrics) -> None:
        self._listener = listener
        self._budget = budget
        self._table: Table | None = None
        self._table_id = ""
        self._run = ""
        self._finished = False
        self._learners = _Learners()
        self._seen = SeenInserts()
        self._acks = HeldAcks(0)
        self._inserts = self._duplicates = 0
        self._add_metrics(metrics.add)

    def _add_metrics(self, add: Callable[[str, str, Callable[[], float | None]], None]) -> None:
        def of_table(name: str, help_text: str, read: Callable[[Table], float | None]) -> None:
            add(name, help_text, lambda: read(table) if (table := self._table) else 0)

        of_table("inserted_steps_total", "Steps inserted.", lambda table: table.limiter.inserted)
        of_table("samples_total", "Windows served.", lambda table: table.limiter.sampled)
        of_table(
            "samples_per_insert",
            "Windows served per step inserted after the warm-up.",
            lambda table: table.limiter.measured_ratio,
        )
        of_table("stored_steps", "Steps in the table.", lambda table: table.stored_steps)
        of_table("stored_bytes", "Bytes in the table.", lambda table: table.stored_bytes)
        of_table("run_open", "1 until the run has finished.", lambda _: not self._finished)
        of_table("run_finished", "1 until the next run opens.", lambda _: self._finished)
        add("budget_bytes", "The most bytes that the table may take.", lambda: self._budget)
        add("learners", "Learners heard from lately.", lambda: len(self._learners.lively))
        add("held_acks", "Inserts that the rate limiter holds up.", lambda: len(self._acks))
        add("inserts_total", "Inserts stored.", lambda: self._inserts)
        add("duplicate_inserts_total", "Inserts dropped as repeats.", lambda: self._duplicates)

    def serve(self, stop: Stop) -> None:
        while not stop.status:
            health.beat()
            wait(self._listener)
            self._listener.attend(self.handle)

    def handle(self, peer: bytes, message: Message) -> None:
        is_learner = peer in self._learners.heard
        if is_learner:
            self._learners.heard[peer] = time.monotonic()
        if message.kind == "ping":
            self._reply(peer, Message("pong"))
        elif message.kind == "open":
            self._open(peer, message)
        elif message.kind not in ("ask", "insert", "sample", "priorities", "close"):
            raise WireError(f"unknown kind of message {message.kind!r:.40}")
        elif self._table is None or message.run != self._run:
            # Normal around a restart: the sender tries again once its run is open.
            raise WireError(f"run id {message.run!r:.40} is not the one that is open here")
        elif message.kind == "ask":
            self._acks.hold(*_sender(message), peer)
        elif message.kind == "insert":
            self._insert(self._table, peer, message)
        elif is_learner:
            self._serve_learner(self._table, peer, message)
        else:
            raise WireError(f"{message.kind} is for a learner that has opened the table")
        self._release()

    def _reply(self, peer: bytes, message: Message) -> bool:
        message.run = self._run if self._table else ""
        message.body["table"] = self._table_id
        if self._table and peer in self._learners.heard:
            message.body |= {"totals": self._table.totals(), "debt": self._table.limiter.debt}
        return self._listener.send(peer, message)

    def _open(self, peer: bytes, message: Message) -> None:
        start, rank = message.read("start", str), message.read("rank", int)
        if not (0 <= rank < _MOST_LEARNERS and 0 < len(message.run) <= 256):
            raise WireError("the rank or the run id is out of range")
        try:
            plan = TablePlan.model_validate(message.read("plan", dict))
            chunks_within(plan, self._budget)
            if self._is_taken(start, message.run):
                self._reply(peer, Message("busy"))
                return
            if self._table is None or (message.run, plan) != (self._run, self._table.plan):
                self._replace_table(message.run, plan)
        except ValidationError as error:
            raise WireError(f"bad table plan: {error.errors()[0]['msg']}") from None
        except InputError as error:
            raise WireError(str(error)) from None
        if start != self._learners.start:
            self._learners = _Learners(start)
            self._listener.renew()  # a learner that fell silent must ask for the table again
        self._learners.seat(rank, peer)
        self._finished = False
        self._reply(peer, Message("opened"))

    def _replace_table(self, run: str, plan: TablePlan) -> None:
        self._table = None  # frees the old columns first, to stay within the budget
        self._learners, self._seen = _Learners(), SeenInserts()
        self._table = Table(plan, self._budget)
        # What is on its way fills at most half of the table.
        self._acks = HeldAcks(max(_LEAST_AWAITED, self._table.slots // (2 * plan.insert_steps)))
        self._run, self._table_id = run, uuid.uuid4().hex
        log.info("opened a table for run %.40r", run)

    def _is_taken(self, start: str, run: str) -> bool:
        lively = self._learners.lively
        if start == self._learners.start or not lively:
            return False
        # A restarted learner need not wait once its old connections are known to be gone.
        return run != self._run or any(self._reply(peer, Message("pong")) for peer in lively)

    def _insert(self, table: Table, peer: bytes, message: Message) -> None:
        writer, number = _sender(message)
        oldest, tallies = message.read("oldest", int), message.read_numbers("tallies")
        if self._seen.has(writer, number, oldest):
            self._duplicates += 1
        else:
            # Stored at once, and only the acknowledgement waits: no queue grows past the budget.
            table.insert(message.arrays, {key: float(value) for key, value in tallies.items()})
            self._seen.add(writer, number, oldest)
            self._inserts += 1
        self._acks.note_arrival()
        self._acks.hold(writer, number, peer)

    def _serve_learner(self, table: Table, peer: bytes, message: Message) -> None:
        if message.kind == "close":
            self._finished, self._learners = message.read("finished", bool), _Learners()
        elif message.kind == "sample":
            count = message.read("count", int)
            if not 0 < count <= table.plan.most_samples:
                raise WireError(f"count must be 1 to {table.plan.most_samples}, not {count}")
            self._learners.requests.append((peer, count))
        else:
            keys, priorities = message.arrays.get("keys"), message.arrays.get("priorities")
            if keys is None or priorities is None or keys.shape != priorities.shape:
                raise WireError("keys and priorities must be arrays of one shape")
            if (keys.dtype.name, priorities.dtype.name) != ("int64", "float32"):
                raise WireError("keys must be int64, and priorities float32")
            # Keys from before a restart would name other rows here.
            if message.read("table", str) == self._table_id:
                table.set_priorities(keys.ravel(), priorities.ravel())

    def _release(self) -> None:
        """Answer all that the rate limiter now allows."""
        if self._table is None:
            return
        while self._learners.requests and self._table.limiter.may_sample:
            peer, count = self._learners.requests.popleft()
            self._reply(peer, Message("batch", arrays=self._table.sample(count)))
        self._acks.release(self._table.limiter.may_insert, self._acknowledge)

    def _acknowledge(self, peer: bytes, number: int) -> bool:
        return self._reply(peer, Message("ack", body={"number": number}))
