"""A user's own batched environment, which steps all its worlds as arrays."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.adapter.infos import PREFIX
from actors.adapter.parallel import close_quietly
from actors.adapter.team import Team
from actors.adapter.worlds import UserWorlds
from common.env_config import EnvConfig
from common.errors import InputError
from common.specs import Arrays

_NEEDED = ("possible_agents", "actions", "reset", "observe", "step")


def _shaped(value: Any, name: str, *shape: int) -> np.ndarray:
    if (array := np.asarray(value)).shape != shape:
        raise InputError(f"a batched environment's {name} should be {shape}, not {array.shape}")
    return array


def describe_batch(env: Any, name: str, picture_side: int) -> tuple[Team, int]:
    """Its team and the size of its state, from the first observations of its one world."""
    if missing := [needed for needed in _NEEDED if not hasattr(env, needed)]:
        raise InputError(f"with env.batched, what {name} returns needs {missing[0]}")
    env.reset(np.arange(1), np.zeros(1, np.int64))
    raw, names = env.observe(), list(env.possible_agents)
    if not isinstance(raw, Mapping) or np.ndim(raw.get("observations", 0)) < 3:
        raise InputError("observe should return a dict with observations [world, agent, ...]")
    rows = np.asarray(raw["observations"])
    box: spaces.Space = spaces.Box(-np.inf, np.inf, rows.shape[2:])
    if rows.dtype == np.uint8:
        box = spaces.Box(0, 255, rows.shape[2:], np.uint8)
    menus = [spaces.Discrete(env.actions)] * len(names)
    return Team(names, [box] * len(names), menus, picture_side), np.size(raw.get("state", ()))


class BatchedWorlds(UserWorlds):
    def __init__(
        self, config: EnvConfig, team: Team, worlds: int, state_size: int, env: Any
    ) -> None:
        self._env, self._part = env, team.layout.parts[0][0]
        super().__init__(config, team, worlds, state_size)
        weakref.finalize(self, close_quietly, [env])

    def _reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self._env.reset(worlds, seeds)
        self._read()

    def _step(self, actions: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        match self._env.step(actions.copy(), active.copy()):
            case (rewards, terminated, truncated):
                total = _shaped(rewards, "rewards", *actions.shape).sum(1, dtype=float)
            case _:
                raise InputError("step should return rewards, terminated and truncated")
        terminated = _shaped(terminated, "terminated", len(active)).astype(bool) & active
        truncated = _shaped(truncated, "truncated", len(active)).astype(bool) & active
        self._read()
        return np.where(active, total, 0), terminated, truncated & ~terminated

    def _read(self) -> None:
        given, rows = self._env.observe(), self.rows
        team = rows.alive.shape
        observations = _shaped(given["observations"], "observations", *team, *self._part.shape)
        rows.observations[:] = self._part.encode(observations, team)
        rows.alive[:] = _shaped(given["alive"], "alive", *team) if "alive" in given else True
        rows.masks[:] = True
        if "masks" in given:
            rows.masks[:] = _shaped(given["masks"], "masks", *rows.masks.shape)
            rows.mask_sources.add("observe()")
        rows.observations[~rows.alive] = rows.masks[~rows.alive] = 0
        if "state" in self._raw:
            self._raw["state"][:] = np.reshape(given["state"], self._raw["state"].shape)

    def _infos(self) -> Arrays:
        infos = self._env.infos() if hasattr(self._env, "infos") else {}
        worlds = len(self.rows.alive)
        return {f"{PREFIX}{key}": _shaped(infos[key], key, worlds).astype(float) for key in infos}
