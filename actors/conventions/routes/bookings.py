"""When each cell is closed to a robot, because of where the others are.

The rule: at steps that are at most one apart, two robots are never in cells that are near each
other. So no robot enters a place in the step in which another leaves it, every two passes have an
order in time, and robots that keep that order cannot deadlock.
"""

import numpy as np

from actors.envs.graph import NONE, kernel
from actors.envs.nearness import Nearness

FOREVER = 1 << 30
NEXT, BEGIN, END, ROBOT = range(4)


class Bookings:
    """For each cell, a linked list of the spans of steps in which it is closed, earliest first."""

    def __init__(self, nearness: Nearness) -> None:
        self._nearness, self._sizes = nearness, np.diff(nearness.firsts)
        self.heads = np.full(len(self._sizes), NONE, np.int32)
        self.spans = np.zeros((0, 4), np.int32)
        self._spare, self._spares = np.zeros(0, np.int32), 0  # a stack of unused spans

    def book(self, robot: int, path: np.ndarray, stays: bool) -> None:
        """With `stays`, the path's last cell is the robot's for ever."""
        missing = self._sizes[path].sum() - self._spares
        if missing > 0:
            new = np.arange(max(missing, len(self.spans)), dtype=np.int32) + len(self.spans)
            self.spans = np.concatenate([self.spans, np.zeros((len(new), 4), np.int32)])
            self._spare = np.concatenate([new, self._spare])
            self._spares += len(new)
        self._spares = _book(*self._lists(), robot, path, stays)

    def cancel(self, robot: int, path: np.ndarray) -> None:
        self._spares = _cancel(*self._lists(), robot, path)

    def in_the_way(self, path: np.ndarray, stays: bool, robots: int) -> np.ndarray:
        """The robots whose bookings the path breaks."""
        found = np.zeros(robots, bool)
        _mark_clashes(self.heads, self.spans, path, stays, found)
        return np.flatnonzero(found)

    def _lists(self) -> tuple[Nearness, np.ndarray, np.ndarray, np.ndarray, int]:
        return self._nearness, self.heads, self.spans, self._spare, self._spares


@kernel
def _book(
    nearness: Nearness,
    heads: np.ndarray,
    spans: np.ndarray,
    spare: np.ndarray,
    spares: int,
    robot: int,
    path: np.ndarray,
    stays: bool,
) -> int:
    for step in range(len(path)):
        end = FOREVER if stays and step == len(path) - 1 else step + 1
        for cell in nearness.cells[nearness.firsts[path[step]] : nearness.firsts[path[step] + 1]]:
            before, span = NONE, heads[cell]
            while span != NONE and spans[span, BEGIN] < step:
                if spans[span, ROBOT] == robot and spans[span, END] >= step - 2:
                    spans[span, END] = end
                    break
                before, span = span, spans[span, NEXT]
            else:
                spares -= 1
                new = spare[spares]
                spans[new, NEXT], spans[new, ROBOT] = span, robot
                spans[new, BEGIN], spans[new, END] = step - 1, end
                if before == NONE:
                    heads[cell] = new
                else:
                    spans[before, NEXT] = new
    return spares


@kernel
def _cancel(
    nearness: Nearness,
    heads: np.ndarray,
    spans: np.ndarray,
    spare: np.ndarray,
    spares: int,
    robot: int,
    path: np.ndarray,
) -> int:
    for visited in path:
        for cell in nearness.cells[nearness.firsts[visited] : nearness.firsts[visited + 1]]:
            before, span = NONE, heads[cell]
            while span != NONE:
                if spans[span, ROBOT] != robot:
                    before = span
                else:
                    spare[spares] = span
                    spares += 1
                    if before == NONE:
                        heads[cell] = spans[span, NEXT]
                    else:
                        spans[before, NEXT] = spans[span, NEXT]
                span = spans[span, NEXT]
    return spares


@kernel
def _mark_clashes(
    heads: np.ndarray, spans: np.ndarray, path: np.ndarray, stays: bool, found: np.ndarray
) -> None:
    for step in range(len(path)):
        span = heads[path[step]]
        until = FOREVER if stays and step == len(path) - 1 else step
        while span != NONE and spans[span, BEGIN] <= until:
            if spans[span, END] >= step:
                found[spans[span, ROBOT]] = True
            span = spans[span, NEXT]
