"""Joins an environment to its observer and baselines, as a config describes them."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from actors.envs.base import Environment
from actors.envs.coverage import Coverage
from actors.envs.coverage_baselines import Greedy, Nearest
from actors.envs.floor import MOVES, build_floor
from actors.observers.base import Observer
from actors.observers.local_views import LocalViews
from actors.observers.whole_map import WholeMap
from common.config import Config
from common.errors import InputError, near_match
from common.specs import Arrays

# Keeps the per-world grids of one process within a few hundred MB on the largest maps.
_MOST_CELLS_AT_ONCE = 1 << 20
_CELLS_IN_A_QUICK_EVALUATION = 150_000


class Controller(Protocol):
    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        """Actions [world, agent], by agent id."""


# Makes a controller for a number of worlds.
Player = Callable[[int], Controller]


class Task(Protocol):
    """All that collection, evaluation and the learner know of an environment."""

    most_worlds: int  # that one process should step at once
    quick_episodes: int  # the most that an evaluation which no one asked for should play

    def environment(self, worlds: int) -> Environment: ...

    def observer(self, worlds: int) -> Observer: ...


class RandomActions:
    def __init__(self, agents: int, actions: int, seed: int) -> None:
        self._agents, self._actions = agents, actions
        self._rng = np.random.default_rng(seed)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return self._rng.integers(self._actions, size=(len(first), self._agents))


class CoverageTask:
    BASELINES = ("random", "nearest", "greedy")

    def __init__(self, config: Config) -> None:
        self._config = config
        self.floor = build_floor(config.env)
        cells = max(len(self.floor.walls), 64 * self.floor.robots)
        self.most_worlds = max(1, _MOST_CELLS_AT_ONCE // cells)
        self.quick_episodes = max(1, _CELLS_IN_A_QUICK_EVALUATION // len(self.floor.walls))
        if config.network.kind == "paper":
            self.quick_episodes = min(self.quick_episodes, 8)  # its LSTM is 60 times the size
            if config.env.guide:
                raise InputError("network.kind paper has no action mask: set env.guide to false")

    def environment(self, worlds: int) -> Coverage:
        return Coverage(self.floor, self._config.env.slip, worlds)

    def observer(self, worlds: int) -> Observer:
        if self._config.network.kind == "paper":
            return WholeMap(self.floor, worlds)
        return LocalViews(self.floor, self._config.env.guide, worlds)

    def baseline(self, name: str, seed: int) -> Player:
        if name not in self.BASELINES:
            hint = near_match(name, self.BASELINES) or f"; there are {', '.join(self.BASELINES)}"
            raise InputError(f"no baseline named {name}{hint}")
        if name == "random":
            controller: Controller = RandomActions(self.floor.robots, len(MOVES), seed)
        else:
            controller = Nearest(self.floor) if name == "nearest" else Greedy(self.floor)
        return lambda worlds: controller


def build_task(config: Config) -> CoverageTask:
    return CoverageTask(config)
