"""Keeps robots apart, and gives up length step by step where the floor is too tight for that."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from actors.conventions.routes.distances import ruler_of
from actors.conventions.routes.rollout import rollout
from actors.conventions.routes.search import Schedule, Search
from actors.conventions.routes.timetable import Timetable, padded
from actors.envs.graph import NONE, Graph, Job, Routes
from actors.envs.nearness import Nearness

_FENCINGS = 4  # the last one fences in every robot


class Gridlock(Exception):
    """No way was found for these robots to pass the others."""

    def __init__(self, robots: list[int]) -> None:
        self.robots = robots


@dataclass(frozen=True)
class Separation:
    search: Search
    nearness: Nearness
    schedule: Schedule

    def paths(self, routes: Routes) -> np.ndarray:
        """[robot, step] cells. If tours fail, all cover the floor first and then go home."""
        job = self.search.job
        try:
            return self._with_fences(job, routes)
        except Gridlock:
            if (job.homes == NONE).all():
                raise
        open_job = replace(job, homes=np.full_like(job.homes, NONE))
        out = self._with_fences(open_job, self._shared_out(open_job))
        way_home = Job(job.graph, np.zeros_like(job.wanted), out[:, -1], job.homes)
        no_goals = Routes(routes.cells[:0], 0 * routes.counts)
        timetable = Timetable(way_home, self.search.rulers[0], no_goals, self.nearness)
        if not (stuck := timetable.fill()):
            return np.hstack([out, padded(timetable.paths)[:, 1:]])
        if (job.homes != job.starts).any():
            raise Gridlock(stuck)
        return np.hstack([out, out[:, -2::-1]])  # what is safe forwards is safe backwards

    def _with_fences(self, job: Job, routes: Routes) -> np.ndarray:
        """Robots that cannot pass the others are fenced in, and the floor is shared out again."""
        fenced = np.zeros(len(job.starts), bool)
        for fencing in count(1):
            timetable = Timetable(job, self.search.rulers[0], routes, self.nearness)
            if not (stuck := timetable.fill()):
                return padded(timetable.paths)
            if fenced.all():
                break
            fenced[stuck] = True
            fenced |= fencing == _FENCINGS
            routes = self._shared_out(fenced_in(job, fenced))
        # So far paths could cross the fences. Robots that fill one cell now cannot meet at all.
        plots = fenced_in(job, fenced)
        if (plots.homes == job.homes).all():
            timetable = Timetable(plots, ruler_of(plots), routes, self.nearness)
            stuck = timetable.fill()
        if stuck:
            raise Gridlock(stuck)
        return padded(timetable.paths)

    def _shared_out(self, job: Job) -> Routes:
        ruler = ruler_of(job)
        rulers = [ruler.for_another_thread() for _ in self.search.rulers]
        search = replace(self.search, job=job, rulers=rulers)
        return search.improved(rollout(job, ruler), self.schedule.part(8))


def fenced_in(job: Job, fenced: np.ndarray) -> Job:
    """Each marked robot gets the cells that are nearest to it, and no others.

    These are connected, and each other cell stays connected to its nearest robot. With all
    robots fenced in, no two routes share a cell.
    """
    owners = job.graph.spread(job.starts)[1]
    plots = np.where(fenced[owners], owners, NONE)
    neighbours = job.graph.neighbours
    graph = Graph(job.graph.places, np.where(plots[neighbours] == plots[:, None], neighbours, NONE))
    regions = graph.regions()
    # A home beyond the fence is left to the timetable.
    homes = np.where(regions[job.homes] == regions[job.starts], job.homes, NONE)
    return Job(graph, job.wanted, job.starts, homes)
