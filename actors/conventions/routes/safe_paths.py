"""One robot's path through its goals, around the others' bookings.

This is safe-interval path planning (Phillips and Likhachev, 2011) with a list of goals.
"""

import heapq

import numba
import numpy as np

from actors.conventions.routes.bookings import BEGIN, END, FOREVER, NEXT, Bookings
from actors.conventions.routes.distances import Ruler, at_least
from actors.envs.graph import NONE

# Among equally short ways, the search tries to save a turn only this far back.
_STEPS_PER_TURN = 16


def safe_path(
    ruler: Ruler,
    bookings: Bookings,
    start: int,
    goals: np.ndarray,
    home: int,
    stays: bool,
    limited: bool,
) -> np.ndarray:
    """The robot's cell at every step, or nothing if no path is found.

    It meets each goal as early as it can and then with few turns, and goes back on a
    choice only at a dead end. It ends at `home`, or anywhere for NONE; with `stays`, where it
    can remain for ever. To prove that there is no path can take very long, unless `limited`.
    """
    most = 50_000 + 16 * len(bookings.heads) + 32 * len(goals) if limited else FOREVER
    return _search(ruler, bookings.heads, bookings.spans, int(start), goals, int(home), stays, most)


@numba.njit(cache=True, nogil=True)
def _search(
    ruler: Ruler,
    heads: np.ndarray,
    spans: np.ndarray,
    start: int,
    goals: np.ndarray,
    home: int,
    stays: bool,
    most_states: int,
) -> np.ndarray:
    open_until = FOREVER if heads[start] == NONE else spans[heads[start], BEGIN] - 1
    # A state: its cell, its heading, its step, the last step it may stay, goals met, its parent.
    states = [(start, NONE, 0, open_until, 0, NONE)]
    frontier = [(0, 0, 0, 0)]  # estimate, tie-break, the state's index negated, and its turns
    earliest = {(0, 0): 0}
    while frontier and len(states) < most_states:
        _, _, index, turns = heapq.heappop(frontier)
        cell, heading, step, open_until, met, _ = states[-index]
        key = ((met * len(heads) + cell) * 5 + heading + 2, open_until)
        if key in earliest and earliest[key] <= step:
            continue
        earliest[key] = step
        if met == len(goals) and home in (cell, NONE) and (open_until == FOREVER or not stays):
            return _path_to(states, -index)
        for way in range(4):
            ahead = ruler.neighbours[cell, way] + 0
            if ahead == NONE:
                continue
            now_met = met + (met < len(goals) and goals[met] == ahead)
            goal = goals[now_met] if now_met < len(goals) else home
            left = 0 if goal == NONE else at_least(ruler, ahead, goal)
            bent = turns + (0 if heading in (way, NONE) else 2 - (way ^ heading) % 2)
            opens, span = 0, heads[ahead]
            while opens <= min(open_until + 1, FOREVER):
                closes = FOREVER if span == NONE else spans[span, BEGIN] - 1
                arrival = max(opens, step + 1)
                if arrival <= closes:
                    estimate = arrival + left - FOREVER * now_met
                    heapq.heappush(
                        frontier, (estimate, _STEPS_PER_TURN * bent + left, -len(states), bent)
                    )
                    states.append((ahead, way, arrival, closes, now_met, -index))
                if span == NONE:
                    break
                opens, span = max(opens, spans[span, END] + 1), spans[span, NEXT]
    return np.zeros(0, np.int32)


@numba.njit(cache=True)
def _path_to(states: list[tuple[int, int, int, int, int, int]], index: int) -> np.ndarray:
    path = np.empty(states[index][2] + 1, np.int32)
    until = len(path)
    while index != NONE:
        cell, _, step, _, _, index = states[index]
        for waited in range(step, until):
            path[waited] = cell
        until = step
    return path
