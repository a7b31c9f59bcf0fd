"""Coverage by robots that keep apart, and that slip, stall and fail."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from actors.envs.base import Outcome
from actors.envs.chance import uniform
from actors.envs.coverage import STEP_COST
from actors.envs.fleet import STEPS, WAIT, Fleet, Standing, arrive, claim
from actors.envs.floor import LEFT
from actors.envs.graph import NONE, Job
from actors.envs.ground import Ground
from common.env_config import EnvConfig
from common.specs import Arrays

_NEVER = np.iinfo(np.int64).max
_STEPS_PER_CELL, _LEAST_TIME_LIMIT = 20, 1000


class Troubles(NamedTuple):
    slips: np.ndarray  # [move] the chance that a robot makes it instead of the one it was told
    delays: np.ndarray  # [robot] the chance that it loses a step
    failures: float  # the share of the team


def _given_troubles(config: EnvConfig, robots: int) -> Troubles:
    slips = np.eye(4)[LEFT] * config.slip + config.skid / 4
    return Troubles(slips, np.full(robots, config.delay), config.failures)


def _drawn_troubles(robots: int, rng: np.random.Generator) -> Troubles:
    slip, skid, delay, failures = rng.uniform(0, (0.35, 0.2, 0.3, 0.35))
    has = rng.random(4) < (0.8, 0.25, 0.3, 0.5)
    slips = np.eye(4)[rng.integers(4)] * slip * has[0] + skid / 4 * has[1]
    return Troubles(slips, rng.uniform(0, delay * has[2], robots), failures * has[3])


class _Episode:
    def __init__(self, config: EnvConfig, ground: Ground, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.fleet = fleet = Fleet(ground, ground.deal_starts(rng))
        now, robots = fleet.now, ground.robots
        are_drawn = ground.is_generated and not config.has_troubles
        self.troubles = (
            _drawn_troubles(robots, rng) if are_drawn else _given_troubles(config, robots)
        )
        job = Job(ground.graph, now.uncovered != 0, now.positions, np.full(robots, NONE))
        self.lower_bound, self.refused_moves = job.lower_bound(), 0
        self.time_limit = config.time_limit or max(
            _LEAST_TIME_LIMIT, _STEPS_PER_CELL * fleet.remaining
        )
        # A fraction of a robot is the chance of one more. All fail before any team could be done.
        failing = min(int(self.troubles.failures * robots + rng.random()), robots - 1)
        self._fails_at = np.full(robots, _NEVER)
        self._fails_at[rng.permutation(robots)[:failing]] = rng.integers(
            1, max(2, self.lower_bound), failing
        )
        self._failing_steps = set(self._fails_at.tolist())
        self._stream = rng.integers(1 << 63, size=1, dtype=np.uint64)

    def step(self, orders: np.ndarray) -> int:
        """Returns the cells covered."""
        now = self.fleet.now
        covered, refused = _drive(now, orders, *self.troubles[:2], self._stream)
        self.refused_moves += refused
        if (step := int(now.tallies[STEPS])) in self._failing_steps:
            self.fleet.fail(np.flatnonzero(self._fails_at == step))
        return covered


class Floors:
    """A raw observation is each world's `Fleet`, since the worlds' floors and teams may differ."""

    def __init__(self, config: EnvConfig, ground_for: Callable[[int], Ground], worlds: int) -> None:
        self._config, self._ground_for = config, ground_for
        self._episodes: dict[int, _Episode] = {}
        self._fleets = np.empty(worlds, object)

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        for world, seed in zip(worlds.tolist(), seeds.tolist(), strict=True):
            self._episodes[world] = _Episode(self._config, self._ground_for(seed), seed)
            self._fleets[world] = self._episodes[world].fleet

    def observe(self) -> Arrays:
        return {"fleet": self._fleets}

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        reward = np.zeros(len(active))
        terminated, truncated = np.zeros((2, len(active)), bool)
        for world in np.flatnonzero(active).tolist():
            episode = self._episodes[world]
            reward[world] = episode.step(actions[world]) - STEP_COST
            terminated[world] = not episode.fleet.remaining
            truncated[world] = episode.fleet.now.tallies[STEPS] >= episode.time_limit
        # A step costs 1. The observer adds the progress that it made.
        return Outcome(reward, -1.0 * active, terminated, truncated & ~terminated)

    def measures(self) -> Arrays:
        each = [self._episodes[world] for world in range(len(self._fleets))]
        return {
            "completed": np.array([not one.fleet.remaining for one in each]),
            "lower_bound": np.array([one.lower_bound for one in each]),
            "failed_robots": np.array([one.fleet.failures for one in each]),
            "cut_off_cells": np.array([one.fleet.cut_off_cells for one in each]),
            "refused_moves": np.array([one.refused_moves for one in each]),
        }


@numba.njit(cache=True)
def _drive(
    now: Standing, orders: np.ndarray, slips: np.ndarray, delays: np.ndarray, stream: np.ndarray
) -> tuple[int, int]:
    """Returns the cells covered, and the orders refused for coming too near another robot.

    Robots that move as told go first. A slip stops short of a wall or another robot.
    """
    moves, cells, refused = np.full(len(delays), WAIT), now.positions.copy(), 0
    for robot in range(len(cells)):
        # Every robot draws at every step, so that all policies meet the same luck.
        is_late, luck = uniform(stream, 0) < delays[robot], uniform(stream, 0)
        if now.working[robot] and orders[robot] != WAIT and not is_late:
            slip = np.searchsorted(slips.cumsum(), luck, side="right")
            moves[robot] = orders[robot] if slip == len(slips) else slip
    for as_told in (True, False):
        for robot, move in enumerate(moves):
            if move == WAIT or (move == orders[robot]) != as_told:
                continue
            ahead = now.neighbours[cells[robot], move]
            if claim(now.nearness, now.holders, ahead, robot):
                cells[robot] = ahead
            else:
                refused += as_told and ahead != NONE
    return arrive(now, orders, cells), refused
