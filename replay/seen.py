"""Tells an insert that was sent again after a reconnect from a new one."""

from collections import OrderedDict

from common.wire import WireError

MOST_WRITERS = 65536
_MOST_IN_FLIGHT = 64


class SeenInserts:
    def __init__(self) -> None:
        self._writers: OrderedDict[str, tuple[int, set[int]]] = OrderedDict()

    def has(self, writer: str, number: int, oldest_in_flight: int) -> bool:
        if not 0 <= number - oldest_in_flight < _MOST_IN_FLIGHT:
            raise WireError("an insert's number or oldest is out of range")
        floor, numbers = self._writers.get(writer, (0, set()))
        return number < floor or number in numbers

    def add(self, writer: str, number: int, oldest_in_flight: int) -> None:
        floor, numbers = self._writers.pop(writer, (0, set()))
        floor = max(floor, oldest_in_flight)
        self._writers[writer] = floor, {seen for seen in numbers | {number} if seen >= floor}
        if len(self._writers) > MOST_WRITERS:
            self._writers.popitem(last=False)
