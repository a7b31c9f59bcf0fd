"""Acknowledgements that wait for the rate limiter. Each is an actor's leave for one more insert."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable

from replay.seen import MOST_WRITERS

# An actor that has died never uses its leave, and must not hold up the others for long.
_LEAVE_SECONDS = 1.0


class HeldAcks:
    """Released all at once, many actors' inserts would overwrite each other unsampled."""

    def __init__(self, most_awaited: int) -> None:
        self._most_awaited = most_awaited
        self._held: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._awaited_until: deque[float] = deque(maxlen=MOST_WRITERS)

    def __len__(self) -> int:
        return len(self._held)

    def hold(self, writer: str, number: int, peer: bytes) -> None:
        self._held[writer, number] = peer

    def note_arrival(self) -> None:
        if self._awaited_until:
            self._awaited_until.popleft()

    def release(self, may_insert: bool, send: Callable[[bytes, int], bool]) -> None:
        """The oldest first. `send` returns whether the peer is still there."""
        now, awaited = time.monotonic(), self._awaited_until
        while awaited and awaited[0] < now:
            awaited.popleft()
        while self._held:
            has_room = may_insert and len(awaited) < self._most_awaited
            if not has_room and len(self) <= MOST_WRITERS:  # or a flood of asks would fill memory
                break
            (_, number), peer = self._held.popitem(last=False)
            if send(peer, number):
                awaited.append(now + _LEAVE_SECONDS)
