"""Our coverage and spread as PettingZoo environments, for other libraries to train on."""

import pcrl

pcrl.check_own_packages()

import os
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from actors.animation.coverage import CoverageFilm
from actors.animation.gif import CAPTION_HEIGHT, Film
from actors.animation.spread import SpreadFilm
from actors.envs.base import Environment
from actors.envs.coverage import Coverage
from actors.envs.coverage_planes import PLANES, planes_of, robot_names
from actors.envs.floor import MOVES, build_floor
from actors.envs.spread import ACTIONS, Spread, agent_names
from common.config_files import load_config, overlay
from common.env_config import EnvConfig
from common.errors import InputError


def _settings(preset: str, **values: Any) -> EnvConfig:
    changes = {f"env.{key}": value for key, value in values.items() if value is not None}
    return overlay(load_config(preset), changes).env


class _OneWorld(ParallelEnv):
    """One world of a kernel. Every agent gets the team's reward."""

    def __init__(
        self,
        world: Environment,
        names: list[str],
        observed: spaces.Box,
        actions: int,
        render_mode: str | None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode should be None or rgb_array, not {render_mode!r}")
        self.metadata = {"name": type(self).__name__, "render_modes": ["rgb_array"]}
        self.possible_agents, self.render_mode = names, render_mode
        self.agents: list[str] = []
        self.observation_spaces = dict.fromkeys(names, observed)
        self.action_spaces = {name: spaces.Discrete(actions) for name in names}
        self._world, self._actions, self._rng = world, range(actions), np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def _observations(self) -> np.ndarray:
        raise NotImplementedError

    def _still(self) -> Film:
        raise NotImplementedError

    def _each(self, names: list[str]) -> tuple[dict[str, np.ndarray], dict[str, dict]]:
        info = {key: values[0].item() for key, values in self._world.measures().items()}
        return dict(zip(names, self._observations(), strict=True)), {n: info.copy() for n in names}

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._world.reset(np.arange(1), self._rng.integers(1 << 62, size=1, dtype=np.uint64))
        self.agents = list(self.possible_agents)
        return self._each(self.agents)

    def step(self, actions: dict[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        if not (names := self.agents):
            return {}, {}, {}, {}, {}
        # A kernel checks no bounds.
        if lacking := [name for name in names if actions.get(name) not in self._actions]:
            raise InputError(f"{lacking[0]} needs an action from 0 to {self._actions[-1]}")
        moves = np.array([[actions[name] for name in names]], np.int64).reshape(1, -1)
        outcome = self._world.step(moves, np.ones(1, bool))
        results = outcome.reward.item(), outcome.terminated.item(), outcome.truncated.item()
        if any(results[1:]):
            self.agents = []
        observations, infos = self._each(names)
        rewards, terminations, truncations = (dict.fromkeys(names, one) for one in results)
        return observations, rewards, terminations, truncations, infos

    def render(self) -> np.ndarray | None:
        return (
            np.array(next(self._still().frames()))[:-CAPTION_HEIGHT] if self.render_mode else None
        )


class CoverageEnv(_OneWorld):
    """A robot sees the whole map [row, column, (walls, uncovered, other robots, itself)]."""

    def __init__(
        self,
        map: str | os.PathLike[str] = "fleet-18",
        robots: int | None = None,
        slip: float = 0.0,
        time_limit: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        config = _settings(
            "fleet-18", map=os.fspath(map), robots=robots, slip=slip, time_limit=time_limit
        )
        self._floor = floor = build_floor(config)
        self.state_space = spaces.Box(0, 1, (*floor.shape, PLANES - 1), np.uint8)
        observed = spaces.Box(0, 1, (*floor.shape, PLANES), np.uint8)
        world = Coverage(floor, config.slip, 1)
        super().__init__(world, robot_names(floor), observed, len(MOVES), render_mode)

    def _observations(self) -> np.ndarray:
        return planes_of(self._floor, self._world.observe())

    def state(self) -> np.ndarray:
        """The walls, the uncovered cells and the robots."""
        planes = self._observations()[0]
        planes[..., -2] |= planes[..., -1]
        return planes[..., :-1]

    def _still(self) -> Film:
        raw = self._world.observe()
        return CoverageFilm.on_floor(self._floor, raw["uncovered"][0], raw["positions"])


class SpreadEnv(_OneWorld):
    """An agent has mpe2's observation, with zeros for the teammates out of its view."""

    def __init__(
        self,
        agents: int = 3,
        fov: float = np.inf,
        noise: float = 0.0,
        dynamics: str = "mpe2",
        time_limit: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._config = config = _settings(
            "spread", agents=agents, fov=fov, noise=noise, dynamics=dynamics, time_limit=time_limit
        )
        self.state_space = spaces.Box(-np.inf, np.inf, (6 * config.agents**2,))
        observed = spaces.Box(-np.inf, np.inf, (6 * config.agents,))
        super().__init__(Spread(config, 1), agent_names(config), observed, ACTIONS, render_mode)

    def _observations(self) -> np.ndarray:
        return self._world.observe()["observations"][0].copy()

    def state(self) -> np.ndarray:
        """Every agent's observation with perfect sensing, as in mpe2."""
        return self._world.observe()["state"].flatten()

    def _still(self) -> Film:
        return SpreadFilm(self._world.observe()["state"], np.inf, None)
