"""Several servers as one. Each takes its turn, and one that is full, empty or down is passed."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from common.specs import Arrays
from common.transport import Link
from replay.client import Reader, Writer
from replay.plan import KEYS, TablePlan


class Samples(NamedTuple):
    """Some whole batches."""

    columns: Arrays
    set_priorities: Callable[[np.ndarray], None]  # one for each, in the table that it came from


class Writers:
    def __init__(self, links: Sequence[Link]) -> None:
        self.links = links
        # Two in flight hide a round trip. More would only be staler.
        self._writers = deque(Writer(link, 2 if len(links) == 1 else 1) for link in links)

    @property
    def has_room(self) -> bool:
        return any(writer.has_room for writer in self._writers)

    def poll(self) -> int:
        """Returns how many inserts were newly acknowledged."""
        before = sum(writer.acknowledged for writer in self._writers)
        for writer in self._writers:
            writer.poll()
        return sum(writer.acknowledged for writer in self._writers) - before

    def insert(self, chunks: Arrays, tallies: Mapping[str, float]) -> None:
        writer = next(writer for writer in self._writers if writer.has_room)
        writer.insert(chunks, tallies)
        self._writers.remove(writer)
        self._writers.append(writer)

    def close(self) -> None:
        for link in self.links:
            link.close()


class Readers:
    def __init__(
        self,
        links: Sequence[Link],
        plan: TablePlan,
        samples: int,
        ahead: int,
        start: str,
        rank: int,
    ) -> None:
        """`ahead` requests are shared out among the shards, with at least one for each."""
        self.links, shards = links, len(links)
        self._readers = [
            Reader(link, plan.for_shard(shard, shards), samples, -(-ahead // shards), start, rank)
            for shard, link in enumerate(links)
        ]
        self._turns = deque(self._readers)

    @property
    def unreachable(self) -> list[str]:
        return [one.link.address for one in self._readers if not one.is_open or one.link.is_silent]

    @property
    def tables_lost(self) -> int:
        return sum(reader.tables_lost for reader in self._readers)

    @property
    def debt(self) -> float:
        return sum(max(0.0, reader.debt) for reader in self._readers)

    def take(self) -> Samples | None:
        for reader in self._readers:
            reader.poll()
        for _ in self._readers:
            self._turns.rotate()
            reader = self._turns[0]
            if (columns := reader.take()) is not None:
                keys = columns.pop(KEYS)
                return Samples(columns, partial(reader.set_priorities, reader.taken_from, keys))
        return None

    def take_news(self) -> Counter[str]:
        news: Counter[str] = Counter()
        for reader in self._readers:
            news.update(reader.take_news())
        return news

    def close(self, finished: bool) -> None:
        for reader in self._readers:
            reader.close(finished)
