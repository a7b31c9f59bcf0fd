"""A batch of a user's PettingZoo environments, stepped one after another."""

import contextlib
import copy
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils.conversions import aec_to_parallel

from actors.adapter.infos import InfoLog
from actors.adapter.team import Team
from actors.adapter.worlds import UserWorlds
from common import health
from common.env_config import EnvConfig
from common.errors import InputError
from common.factories import Factory
from common.process import log
from common.specs import Arrays


def make_parallel(factory: Factory, keywords: Mapping[str, Any]) -> Any:
    env = factory(**keywords)
    if isinstance(env, AECEnv):
        if not getattr(env, "metadata", {}).get("is_parallelizable"):
            raise InputError(
                f"{factory.name} returned a turn-based AECEnv; pcrl needs a ParallelEnv, or an "
                "AECEnv whose metadata says is_parallelizable"
            )
        env = aec_to_parallel(env)
    for needed in ("possible_agents", "observation_space", "action_space", "reset", "step"):
        if not hasattr(env, needed):
            raise InputError(
                f"{factory.name} should return a PettingZoo ParallelEnv, and its "
                f"{type(env).__name__} has no {needed}"
            )
    return env


def close_quietly(envs: list[Any]) -> None:
    for env in envs:
        with contextlib.suppress(Exception):  # the work is done, and the others need closing too
            env.close()


class Instances:
    """Lends environments out, since one can take seconds to make. Closes them in the end."""

    def __init__(self, factory: Factory, keywords: Mapping[str, Any]) -> None:
        self._factory, self._keywords = factory, keywords
        self._made: list[Any] = []
        self._idle: list[Any] = []
        weakref.finalize(self, close_quietly, self._made)

    def lend(self, count: int, borrower: object) -> list[Any]:
        """They come back when the borrower is gone."""
        while len(self._idle) < count:
            env = make_parallel(self._factory, copy.deepcopy(self._keywords))
            inner = getattr(env, "unwrapped", env)
            if self._made and inner is getattr(self._made[0], "unwrapped", self._made[0]):
                raise InputError(f"{self._factory.name} should make a new environment each time")
            self._made.append(env)
            self._idle.append(env)
            health.beat()
        lent = [self._idle.pop() for _ in range(count)]
        weakref.finalize(borrower, self._take_back, lent)
        return lent

    def _take_back(self, envs: list[Any]) -> None:
        self._idle += envs


def flat_state(env: Any) -> np.ndarray:
    state = env.state()
    if isinstance(state, Mapping | tuple) and hasattr(env, "state_space"):
        state = spaces.flatten(env.state_space, state)
    if state is None:
        raise TypeError("it returned None")
    return np.asarray(state, np.float32).ravel()


class ParallelWorlds(UserWorlds):
    _has_warned = False  # in this process

    def __init__(self, config: EnvConfig, team: Team, worlds: int, state_size: int) -> None:
        """Set `envs` before the first reset."""
        self.envs: list[Any] = []
        self._ids, self._info_log = team.ids, InfoLog(worlds)
        super().__init__(config, team, worlds, state_size)
        self._state = self._raw.get("state")

    def _reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        for world, seed in zip(worlds.tolist(), seeds.tolist(), strict=True):
            env = self.envs[world]
            match env.reset(seed=seed):
                case (Mapping() as observations, Mapping() as infos):
                    present = [name for name in env.agents if name in observations]
                case _:
                    raise InputError("reset should return two dicts: observations and infos")
            if not present:
                raise InputError("after reset, no agent in env.agents has an observation")
            self._info_log.clear(world)
            self._read(world, present, observations, infos)

    def _step(self, actions: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        total, (terminated, truncated) = np.zeros(len(active)), np.zeros((2, len(active)), bool)
        rows, numbers = self.rows, actions.tolist()
        for world in np.flatnonzero(active).tolist():
            env = self.envs[world]
            result = env.step(rows.actions(world, numbers[world]))
            try:
                observations, rewards, ends, cuts, infos = result
                earned = [
                    np.asarray(one).item() for name, one in rewards.items() if name in self._ids
                ]
                total[world] = sum(earned)
                present = [
                    name
                    for name in env.agents
                    if name in observations and not (ends.get(name) or cuts.get(name))
                ]
                infos.items()  # so that what is no dict fails here
            except (AttributeError, TypeError, ValueError) as error:
                raise InputError(
                    "step should return five dicts by agent: observations, rewards (a number "
                    f"each), terminations, truncations and infos ({error})"
                ) from None
            if rewards and not earned:
                raise InputError(f"rewards should be by agent, and {next(iter(rewards))!r} is none")
            if not present:
                # Values go on past a time limit, for the agents that it stopped.
                present = [
                    name for name in rows.present(world) if cuts.get(name) and not ends.get(name)
                ]
                truncated[world], terminated[world] = bool(present), not present
                if not (present and all(name in observations for name in present)):
                    self._info_log.note(world, infos)
                    continue  # the observations before stand in
            self._read(world, present, observations, infos)
        return total, terminated, truncated

    def _read(self, world: int, present: list[Any], observations: Mapping, infos: Mapping) -> None:
        health.beat()  # many slow worlds are no hang
        self.rows.read(world, present, observations, infos)
        self._info_log.note(world, infos)
        if self._state is None:
            return
        try:
            self._state[world] = flat_state(self.envs[world]).reshape(self._state.shape[1])
        except Exception as error:  # many have no state once their agents are gone
            if self.envs[world].agents and not self._has_warned:
                log.warning("state() failed, so the one before stands in: %.200r", error)
                ParallelWorlds._has_warned = True

    def _infos(self) -> Arrays:
        return self._info_log.measures()
