"""Improves routes in rounds of annealing: first the longest route, and then the turns."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from actors.conventions.routes.annealing import Prices, anneal
from actors.conventions.routes.distances import Ruler
from actors.conventions.routes.pieces import Pieces, cut, total_bend
from actors.conventions.routes.rollout import rollout
from actors.envs.graph import Job, Routes

_CELLS_PER_GROUP = 4000
_MOST_GROUPS = 64
_EDITS_PER_ROUND = 400_000
_AGREED_ROUNDS = 40
_WARM_PART = 8  # one round in this many goes by before the cooling begins
_LATE = 1.2  # times the seconds given

# Costs are in steps. The search first evens out the routes, and then works on the longest.
_BEND = 0.17  # for an eighth of a circle
_HOT, _COOL, _COLD = 0.65, 0.14, 0.03
_EVENING = 0.88  # its share of the progress
_LEAST_PRICE = 0.2  # of a step on a route far below the mean; at the mean it is 1
_LAST_TOLERANCE = 8.0  # steps above the mean that double the price; at first, the mean itself


class Schedule:
    """How far a search has come. It goes by rounds alone, so that their number repeats a search.

    The warm rounds are all alike. So a search that is given seconds can time them, and settle
    the number of rounds before it matters.
    """

    def __init__(self, rounds: int | None, seconds: float = math.inf) -> None:
        self.rounds, self._seconds = rounds, seconds
        self.is_late = False  # the machine has slowed down, and the rest is cut short
        self.is_abandoned = False
        self._whole = self

    def part(self, parts: int) -> Schedule:
        """That of a shorter search, after this one."""
        part = Schedule((self.rounds or 0) // parts)
        part._whole = self
        return part

    def __iter__(self) -> Iterator[float]:
        """Each round's progress, from 0 to 1."""
        for progress in self._progress():
            if self._whole.is_abandoned:
                raise KeyboardInterrupt
            yield progress

    def _progress(self) -> Iterator[float]:
        done, times = 0, [time.monotonic()]
        while self.rounds is None:
            yield 0.0
            done += 1
            times.append(time.monotonic())
            pace = (times[-1] - times[done // 2]) / (done - done // 2)
            rounds = done + int((times[0] + self._seconds - times[-1]) / pace)
            if done > rounds // _WARM_PART:
                self.rounds = max(rounds, done, _WARM_PART * (done - 1))
        warm = self.rounds // _WARM_PART
        while done < self.rounds:
            yield max(0, done - warm) / max(1, self.rounds - 1 - warm)
            stride = 1
            if time.monotonic() - times[0] > _LATE * self._seconds + 0.5:
                self.is_late, stride = True, max(1, self.rounds // 40)
            done += stride


def groups_for(job: Job) -> int:
    """The parts of a round that can run at once. The cores have no say, nor so in the result."""
    fitting = min(int(job.wanted.sum()) // _CELLS_PER_GROUP, _MOST_GROUPS)
    return 1 << max(0, fitting.bit_length() - 1)


@dataclass
class Search:
    job: Job
    rulers: list[Ruler]  # one for each thread
    rng: np.random.Generator
    spread_over_threads: Callable[..., Iterable[None]] = map

    def improved(self, routes: Routes, schedule: Iterable[float]) -> Routes:
        ruler = self.rulers[0]
        pieces = cut(self.job, ruler, routes, self.rng)
        best, least = routes, _score(pieces, ruler)
        if not len(routes.cells):
            return routes
        self._round(pieces, 0.0, sweeps=0)  # compiles, before any clock starts
        sweeps = min(max(_EDITS_PER_ROUND // len(routes.cells), 32), 400)
        for progress in schedule:
            self._round(pieces, progress, sweeps)
            routes = pieces.routes()
            pieces = cut(self.job, ruler, routes, self.rng)
            if (score := _score(pieces, ruler)) < least:
                best, least = routes, score
        return best

    def _round(self, pieces: Pieces, progress: float, sweeps: int) -> None:
        groups = self._grouped(pieces)
        count = groups.max() + 1
        seeds = self.rng.integers(1 << 62, size=count)
        editors = np.bincount(np.unique(pieces.robot * count + groups) // count)
        prices = self._prices(pieces.lengths(), editors, progress)

        def work(thread: int) -> None:
            buffers = np.empty((2, (pieces.limit - pieces.first).max()), np.int32)
            for group in range(thread, count, len(self.rulers)):
                own = prices._replace(over_knee=prices.over_knee.copy())
                ruler = self.rulers[thread]
                anneal(pieces, ruler, own, groups == group, sweeps, seeds[group], buffers)

        list(self.spread_over_threads(work, range(len(self.rulers))))

    def _grouped(self, pieces: Pieces) -> np.ndarray:
        """[piece]: its group. Halves the floor again and again, each time in a new direction."""
        groups = np.zeros(len(pieces.first), np.int64)
        slots = self.rng.integers(pieces.first, pieces.last)
        places, sizes = self.job.graph.places[pieces.cells[slots]], pieces.last - pieces.first
        for level in range(groups_for(self.job).bit_length() - 1):
            along = (places * self.rng.normal(size=(1 << level, 2))[groups]).sum(1)
            order = np.lexsort((along, groups))
            totals = np.bincount(groups, sizes)
            midpoints = (totals.cumsum() - totals / 2)[groups[order]]
            groups[order] = 2 * groups[order] + (sizes[order].cumsum() > midpoints)
        return groups

    def _prices(self, lengths: np.ndarray, editors: np.ndarray, progress: float) -> Prices:
        if progress > _EVENING:
            temperature = _between(_COOL, _COLD, (progress - _EVENING) / (1 - _EVENING))
            return Prices(temperature, 0.4, 1.0, _BEND, lengths - (lengths.max() - 1), editors)
        # Robots can share work only with those on the same stretch of floor.
        teams = np.unique(self.rulers[0].regions[self.job.starts], return_inverse=True)[1]
        means = (np.bincount(teams, lengths) / np.bincount(teams))[teams]
        share, scale = progress / _EVENING, max(means.max(), 1)
        tolerance = _between(scale, min(_LAST_TOLERANCE, scale / 10), share)
        over_knee = lengths - means + tolerance * (1 - _LEAST_PRICE)
        temperature = _between(_HOT, _COOL, share)
        return Prices(temperature, _LEAST_PRICE, 0.5 / tolerance, _BEND, over_knee, editors)


def agreed_routes(job: Job, ruler: Ruler, haste: int = 1) -> Routes:
    """The routes as a convention. It reads no clock, so from one start all derive the same."""
    search = Search(job, [ruler], np.random.default_rng(0))
    return search.improved(rollout(job, ruler), Schedule(_AGREED_ROUNDS // haste))


def _between(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share)


def _score(pieces: Pieces, ruler: Ruler) -> tuple[float, float]:
    lengths = pieces.lengths()
    return lengths.max(), total_bend(pieces, ruler.places) / 2 + lengths.sum()
