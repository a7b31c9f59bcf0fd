"""Who waits for whom, so that robots keep the plan's order at every place without a clock."""

import numba
import numpy as np

from actors.envs.graph import NONE
from actors.envs.nearness import Nearness


def stops_of(points: np.ndarray) -> np.ndarray:
    """[robot, step]: whether a path [robot, step, 2] begins, turns, stands or ends there."""
    moves = np.diff(points, axis=1)
    lengths = np.linalg.norm(moves, axis=-1, keepdims=True)
    headings = moves / np.where(lengths, lengths, np.inf)
    stops = np.ones(points.shape[:2], bool)
    stops[:, 1:-1] = (abs(np.diff(headings, axis=1)).max(-1) > 1e-6) | (lengths[:, 1:, 0] == 0)
    return stops


def waits_of(paths: np.ndarray, nearness: Nearness, stops: np.ndarray) -> np.ndarray:
    """[wait, (robot, step, other, reached)]: it leaves that step once the other has reached this.

    `reached` is never after `step`, so lockstep obeys every wait and they have no cycle. Where it
    can, a wait names steps among the `stops`, and none amid a straight run.
    """
    steps = np.where(stops, np.arange(stops.shape[1]), stops.shape[1])
    next_stop = np.minimum.accumulate(steps[:, ::-1], axis=1)[:, ::-1].copy()
    waits = np.array(_found(paths, nearness, next_stop), np.int64).reshape(-1, 4)
    waits = waits[np.lexsort(waits.T[::-1])]
    is_latest = np.diff(waits[:, :3], axis=0, append=NONE).any(1)
    return waits[is_latest]


@numba.njit(cache=True)
def _found(
    paths: np.ndarray, nearness: Nearness, next_stop: np.ndarray
) -> list[tuple[int, int, int, int]]:
    """It is enough to wait for each near cell's last visitor, who waited for the one before."""
    robots, length = paths.shape
    visitor = np.full(len(nearness.firsts), NONE)
    gone_at = np.zeros(len(nearness.firsts), np.int64)
    awaited, last_stop = np.zeros((robots, robots), np.int64), np.zeros(robots, np.int64)
    waits = []
    for step in range(length - 1):
        for robot in range(robots):
            here, ahead = paths[robot, step], paths[robot, step + 1]
            if next_stop[robot, step] == step:
                last_stop[robot] = step
            if ahead == here:
                continue
            for index in range(nearness.firsts[ahead], nearness.firsts[ahead + 1]):
                other, reached = visitor[nearness.cells[index]], gone_at[nearness.cells[index]]
                if other != NONE and other != robot and reached > awaited[robot, other]:
                    if next_stop[other, reached] <= step:
                        reached = next_stop[other, reached]
                    awaited[robot, other] = reached
                    if reached > last_stop[robot]:
                        last_stop[robot] = step
                    waits.append((robot, last_stop[robot], other, reached))
            visitor[here], gone_at[here] = robot, step + 1
    return waits
