"""From a job to timed paths: a rollout, local search on every core, and a timetable."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from actors.conventions.routes.distances import ruler_of
from actors.conventions.routes.rollout import rollout
from actors.conventions.routes.search import Schedule, Search, groups_for
from actors.conventions.routes.separation import Gridlock, Separation
from actors.conventions.routes.timetable import free_paths, padded
from actors.envs.graph import Graph, Job
from actors.envs.nearness import Nearness
from common.process import usable_cores

_SEED_STRIDE = 1000  # between the seeds of searches that run side by side


@dataclass(frozen=True)
class Outcome:
    paths: np.ndarray  # [robot, step] cells
    seed: int
    rounds: int | None  # with the seed, what makes these paths again; None if nothing does


def quarter_turns(places: np.ndarray) -> int:
    """Along one path [step, (x, y)]. Turning back counts as two."""
    moves = np.diff(places, axis=0)
    moves = moves[moves.any(1)]
    return int((1 - (moves[1:] * moves[:-1]).sum(1)).sum())


def plan_paths(
    job: Job, nearness: Nearness | None, seed: int, rounds: int | None, seconds: float = np.inf
) -> Outcome:
    """Searches for `rounds`, or else for `seconds`. Without `nearness` robots may share cells.

    A large floor is split among the cores. In a timed search, cores that this leaves idle try
    further seeds, and the best result wins.
    """
    cores, ruler = usable_cores(), ruler_of(job)
    threads = min(groups_for(job), cores)
    first = rollout(job, ruler)
    schedules: list[Schedule] = []

    def attempt(seed: int) -> Outcome | Gridlock:
        with ThreadPoolExecutor(threads) as pool:
            rulers = [ruler.for_another_thread() for _ in range(threads)]
            search = Search(job, rulers, np.random.default_rng(seed), pool.map)
            schedule = Schedule(rounds, seconds)
            schedules.append(schedule)
            try:
                routes = search.improved(first, schedule)
                if nearness is None:
                    paths = padded(free_paths(job, rulers[0], routes))
                else:
                    paths = Separation(search, nearness, schedule).paths(routes)
            except Gridlock as gridlock:
                return gridlock
        return Outcome(paths, seed, None if schedule.is_late else schedule.rounds)

    seeds = seed + _SEED_STRIDE * np.arange(cores // threads if rounds is None else 1)
    with ThreadPoolExecutor(len(seeds)) as pool:
        try:
            results = list(pool.map(attempt, seeds.tolist()))
        except KeyboardInterrupt:
            for schedule in schedules:
                schedule.is_abandoned = True
            raise
    if outcomes := [result for result in results if isinstance(result, Outcome)]:
        return min(outcomes, key=lambda outcome: _score(job.graph, outcome.paths))
    assert isinstance(results[0], Gridlock)
    raise results[0]


def _score(graph: Graph, paths: np.ndarray) -> tuple[int, int]:
    return paths.shape[1], sum(quarter_turns(graph.places[path]) for path in paths)
