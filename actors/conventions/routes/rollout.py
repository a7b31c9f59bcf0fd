"""The first routes: robots take turns to claim the nearest cell that is left."""

import numpy as np

from actors.conventions.routes.distances import Ruler, begin_search
from actors.envs.graph import FAR, NONE, Job, Routes, inlined, kernel


def rollout(job: Job, ruler: Ruler) -> Routes:
    """A cell goes to the robot that gets there first. Ties go by the starts' priority order."""
    order = job.starts.argsort(kind="stable")
    claims = np.empty((np.count_nonzero(job.wanted), 2), np.int32)
    here = job.starts[order]
    _claim_all(
        ruler, job.wanted.copy(), here, here.copy(), *np.zeros((2, len(here)), np.int64), claims
    )
    robots = order[claims[:, 0]]
    counts = np.bincount(robots, minlength=len(order))
    return Routes(claims[robots.argsort(kind="stable"), 1], counts)


@kernel
def _claim_all(
    ruler: Ruler,
    left: np.ndarray,
    here: np.ndarray,
    before: np.ndarray,
    driven: np.ndarray,
    wakes: np.ndarray,
    claims: np.ndarray,
) -> None:
    """Fill `claims` [turn, (robot, cell)]."""
    made, time = 0, 1
    while made < len(claims):
        for robot in range(len(here)):
            if wakes[robot] > time or made == len(claims):
                continue
            cell = _best_nearest(ruler, left, here[robot], before[robot])
            steps = FAR if cell == NONE else ruler.visits[cell, 1]
            if driven[robot] + steps > time:
                # It looks again when it would arrive. A look costs more the farther it goes.
                wakes[robot] = max(driven[robot] + steps, time + steps // 2)
                continue
            driven[robot] += steps
            before[robot], here[robot], left[cell] = here[robot], cell, False
            claims[made, 0], claims[made, 1] = robot, cell
            made += 1
        time += 1


@inlined
def _best_nearest(ruler: Ruler, left: np.ndarray, origin: int, before: int) -> int:
    """Of the nearest cells left, the one straight ahead, or else the most enclosed."""
    visits, queue, neighbours = ruler.visits, ruler.stacks[0], ruler.neighbours
    search = begin_search(visits, origin)
    queue[0], done, reached, best, least = origin, 0, 1, NONE, FAR
    while done < reached and (best == NONE or visits[queue[done], 1] < visits[best, 1]):
        cell = queue[done]
        done += 1
        for heading in range(4):
            ahead = neighbours[cell, heading]
            if ahead == NONE or visits[ahead, 0] == search:
                continue
            visits[ahead, 0], visits[ahead, 1] = search, visits[cell, 1] + 1
            queue[reached] = ahead
            reached += 1
            if left[ahead]:
                cost = 0 if neighbours[origin, heading ^ 2] == before else 1
                for side in range(4):
                    cost += 2 * (neighbours[ahead, side] != NONE and left[neighbours[ahead, side]])
                if cost < least:
                    best, least = ahead, cost
    return best
