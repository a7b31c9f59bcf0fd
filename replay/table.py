"""A ring of chunks under a byte budget, sampled as windows by priority."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from common.errors import InputError
from common.specs import Arrays
from common.wire import WireError, check_arrays
from replay.limiter import RateLimiter
from replay.plan import KEYS, PROBABILITIES, STARTS, TablePlan
from replay.sum_tree import SumTree

# Keeps a window whose error was zero within reach.
_LEAST_PRIORITY = 1e-4
_MOST_TALLIES = 64


def _chunk_bytes(plan: TablePlan) -> int:
    return plan.chunk_rows * plan.row_bytes + plan.chunk_steps * SumTree.BYTES_PER_LEAF


def chunks_within(plan: TablePlan, budget: int) -> int:
    """How many chunks a table of this plan holds."""
    if budget < _chunk_bytes(plan):
        raise InputError(
            f"a replay memory of {budget} bytes cannot hold one chunk of {_chunk_bytes(plan)}"
        )
    return min(budget // _chunk_bytes(plan), math.ceil(plan.capacity / plan.chunk_steps))


class Table:
    """A window's key is the number of starts stored before it, so no key is used twice."""

    def __init__(self, plan: TablePlan, budget: int) -> None:
        self.plan = plan
        self.limiter = RateLimiter(plan.samples_per_insert, plan.warm_up, plan.slack)
        self.tallies: Counter[str] = Counter()  # sums of the numbers that came with inserts
        self._chunks = chunks_within(plan, budget)
        self.slots = self._chunks * plan.chunk_steps
        rows = self._chunks * plan.chunk_rows
        try:
            self._columns = {name: spec.zeros(rows) for name, spec in plan.columns.items()}
            self._tree = SumTree(self.slots)
        except MemoryError, ValueError:  # NumPy raises the second for an absurd shape
            raise InputError(f"this machine cannot give replay {budget} bytes of memory") from None
        self._by_chunk = {
            name: column.reshape(self._chunks, plan.chunk_rows, *column.shape[1:])
            for name, column in self._columns.items()
        }
        self._insert_specs = lru_cache(maxsize=4)(plan.insert_specs)
        self._next_key = 0
        self._new_weight = 1.0
        self._rng = np.random.default_rng(plan.seed)

    @property
    def stored_steps(self) -> int:
        return min(self._next_key, self.slots)

    @property
    def stored_bytes(self) -> int:
        return self.stored_steps // self.plan.chunk_steps * _chunk_bytes(self.plan)

    def insert(self, chunks: Arrays, tallies: Mapping[str, float]) -> None:
        """Store columns [chunk, row, ...]. STARTS [chunk, step] marks where windows may start."""
        self._check(chunks, tallies)
        starts = chunks[STARTS]
        self.limiter.inserted += (count := int(np.count_nonzero(starts)))
        self.tallies.update(tallies)
        if count < starts.size or len(starts) > self._chunks:
            # Chunks without a start would only push out those with one.
            useful = np.flatnonzero(starts.any(axis=1))[-self._chunks :]
            if len(useful) < len(starts):
                chunks = {name: array[useful] for name, array in chunks.items()}
        room = self._chunks - self._next_key % self.slots // self.plan.chunk_steps
        if len(chunks[STARTS]) > room:
            self._append({name: array[:room] for name, array in chunks.items()})
            chunks = {name: array[room:] for name, array in chunks.items()}
        self._append(chunks)

    def _append(self, chunks: Arrays) -> None:
        """For chunks that fit before the ring's end."""
        starts, slot = chunks[STARTS], self._next_key % self.slots
        place = slot // self.plan.chunk_steps
        for name, column in self._by_chunk.items():
            column[place : place + len(starts)] = chunks[name]
        self._tree.set_run(slot, starts.ravel(), self._new_weight)
        self._next_key += starts.size

    def _check(self, chunks: Arrays, tallies: Mapping[str, float]) -> None:
        starts = chunks.get(STARTS)
        count = len(starts) if starts is not None and starts.ndim else 0
        check_arrays(chunks, self._insert_specs(count))
        names = self.tallies.keys() | tallies
        if len(names) > _MOST_TALLIES or max(map(len, names), default=0) > 64:
            raise WireError("tallies has too many names, or one that is too long")

    def sample(self, count: int) -> Arrays:
        """Columns [sample, window, ...], with KEYS and the PROBABILITIES of each draw."""
        slots = self._tree.find(self._rng.random(count))
        chunk, step = np.divmod(slots, self.plan.chunk_steps)
        rows = (chunk * self.plan.chunk_rows + step)[:, None] + np.arange(self.plan.window)
        batch = {name: column.take(rows, axis=0) for name, column in self._columns.items()}
        newest = self._next_key - 1
        batch[KEYS] = newest - (newest - slots) % self.slots
        batch[PROBABILITIES] = (self._tree.weights[slots] / self._tree.total).astype(np.float32)
        self.limiter.sampled += count
        return batch

    def set_priorities(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        """Ignores keys whose rows were overwritten, and priorities that are not finite."""
        slots = keys % self.slots
        stored = (keys >= self._next_key - self.stored_steps) & (keys < self._next_key)
        keep = stored & np.isfinite(priorities) & (self._tree.weights[slots] > 0)
        if keep.any():
            kept = np.abs(priorities[keep], dtype=np.float64) + _LEAST_PRIORITY
            weights = kept**self.plan.priority_exponent
            self._tree.set(slots[keep], weights)
            # New windows rank with the worst recent errors; the all-time worst would swamp them.
            self._new_weight = float(weights.max())

    def totals(self) -> dict[str, float]:
        return {**self.tallies, "steps": self.limiter.inserted}
