"""Serves one table to a learner and its actors."""

import math
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable

from pydantic import ValidationError

from common.errors import InputError
from common.metrics import Metrics
from common.process import Stop, log
from common.transport import Listener, wait
from common.wire import Message, WireError
from replay.plan import TablePlan
from replay.table import Table, chunks_within

LEARNER_SILENCE_SECONDS = 10.0
_MOST_WRITERS = 65536
_MOST_REQUESTS = 1024


class SeenInserts:
    """Tells an insert that was sent again after a reconnect from a new one."""

    def __init__(self) -> None:
        self._writers: OrderedDict[str, tuple[int, set[int]]] = OrderedDict()

    def has(self, writer: str, number: int) -> bool:
        floor, numbers = self._writers.get(writer, (0, set()))
        return number < floor or number in numbers

    def add(self, writer: str, number: int, oldest_in_flight: int) -> None:
        floor, numbers = self._writers.pop(writer, (0, set()))
        floor = max(floor, oldest_in_flight)
        self._writers[writer] = floor, {seen for seen in numbers | {number} if seen >= floor}
        if len(self._writers) > _MOST_WRITERS:
            self._writers.popitem(last=False)


class ReplayServer:
    def __init__(self, address: str, budget: int, metrics: Metrics) -> None:
        self._listener = Listener(address, metrics.refusals)
        self._budget = budget
        self._metrics = metrics
        self._table: Table | None = None
        self._table_id = ""
        self._run = ""
        self._learner = b""
        self._learner_heard = -math.inf
        self._seen = SeenInserts()
        self._requests: deque[int] = deque(maxlen=_MOST_REQUESTS)
        self._held_acks: dict[tuple[str, int], bytes] = {}
        self._duplicates = 0
        self._add_metrics()

    def _add_metrics(self) -> None:
        def of_table(name: str, help_text: str, read: Callable[[Table], float | None]) -> None:
            self._metrics.add(name, help_text, lambda: read(self._table) if self._table else 0)

        of_table("inserted_steps_total", "Steps inserted.", lambda table: table.limiter.inserted)
        of_table("samples_total", "Windows served.", lambda table: table.limiter.sampled)
        of_table(
            "samples_per_insert",
            "Windows served per step inserted after the warm-up.",
            lambda table: table.limiter.measured_ratio,
        )
        of_table("stored_steps", "Steps in the table.", lambda table: table.stored_steps)
        of_table("stored_bytes", "Bytes in the table.", lambda table: table.stored_bytes)
        add = self._metrics.add
        add("budget_bytes", "The most bytes that the table may take.", lambda: self._budget)
        add("held_acks", "Inserts that the rate limiter holds up.", lambda: len(self._held_acks))
        add("duplicate_inserts_total", "Inserts dropped as repeats.", lambda: self._duplicates)

    def serve(self, stop: Stop) -> None:
        while not stop.status:
            self._metrics.beat()
            wait(self._listener)
            for peer, message in self._listener.receive():
                try:
                    self._handle(peer, message)
                except (WireError, InputError) as error:
                    self._listener.refuse(peer, str(error))
                self._release()
        self._listener.close()

    def _handle(self, peer: bytes, message: Message) -> None:
        if peer == self._learner:
            self._learner_heard = time.monotonic()
        if message.kind == "ping":
            self._reply(peer, Message("pong"))
        elif message.kind == "open":
            self._open(peer, message)
        elif message.kind not in ("insert", "sample", "priorities", "close"):
            raise WireError(f"unknown kind of message {message.kind!r:.40}")
        elif self._table is None or message.run != self._run:
            # Normal around a restart: the sender tries again once its run is open.
            self._metrics.refusals.count += 1
            self._reply(peer, Message("pong"))
        elif message.kind == "insert":
            self._insert(self._table, peer, message)
        elif peer == self._learner:
            self._serve_learner(self._table, message)

    def _reply(self, peer: bytes, message: Message) -> bool:
        message.run = self._run
        if self._table and peer == self._learner:
            message.body |= {"table": self._table_id, "totals": self._table.totals()}
            message.body["debt"] = self._table.limiter.debt
        return self._listener.send(peer, message)

    def _open(self, peer: bytes, message: Message) -> None:
        try:
            plan = TablePlan.model_validate(message.body)
        except ValidationError as error:
            raise WireError(f"bad table plan: {error.errors()[0]['msg']}") from None
        chunks_within(plan, self._budget)
        if self._is_taken(peer, message.run):
            self._reply(peer, Message("busy"))
            return
        if peer != self._learner:
            self._listener.renew()  # a learner that fell silent must ask for the table again
        if self._table is None or (message.run, plan) != (self._run, self._table.plan):
            self._table = None  # frees the old columns first, to stay within the budget
            self._table = Table(plan, self._budget)
            self._run, self._table_id = message.run, uuid.uuid4().hex
            self._seen = SeenInserts()
            self._held_acks.clear()
            self._listener.renew()
            log.info("opened a table for run %.40r", self._run)
        self._learner, self._learner_heard = peer, time.monotonic()
        self._requests.clear()
        self._reply(peer, Message("opened"))

    def _is_taken(self, peer: bytes, run: str) -> bool:
        silent = time.monotonic() - self._learner_heard > LEARNER_SILENCE_SECONDS
        if silent or peer == self._learner:
            return False
        # A restarted learner need not wait once its old connection is known to be gone.
        return run != self._run or self._reply(self._learner, Message("pong"))

    def _insert(self, table: Table, peer: bytes, message: Message) -> None:
        writer, number = message.read("writer", str), message.read("number", int)
        oldest, tallies = message.read("oldest", int), message.read("tallies", dict)
        if not all(isinstance(value, int | float) for value in tallies.values()):
            raise WireError("tallies must be numbers")
        if self._seen.has(writer, number):
            self._duplicates += 1
        else:
            # Stored at once, and only the acknowledgement waits: no queue grows past the budget.
            table.insert(message.arrays, {key: float(value) for key, value in tallies.items()})
            self._seen.add(writer, number, oldest)
        self._held_acks[writer, number] = peer

    def _serve_learner(self, table: Table, message: Message) -> None:
        if message.kind == "close":
            self._learner, self._learner_heard = b"", -math.inf
            self._requests.clear()
        elif message.kind == "sample":
            count = message.read("count", int)
            if not 0 < count <= table.plan.most_samples:
                raise WireError(f"count must be 1 to {table.plan.most_samples}, not {count}")
            self._requests.append(count)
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
        while self._requests and self._table.limiter.may_sample:
            batch = Message("batch", arrays=self._table.sample(self._requests.popleft()))
            if not self._reply(self._learner, batch):
                self._requests.clear()
        if self._table.limiter.may_insert:
            for (_, number), peer in self._held_acks.items():
                self._reply(peer, Message("ack", body={"number": number}))
            self._held_acks.clear()
