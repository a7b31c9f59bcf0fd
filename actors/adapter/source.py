"""Looks a user's environment over once, and then makes batches of its worlds."""

import copy
from collections.abc import Collection
from itertools import islice

import numpy as np
from pettingzoo import ParallelEnv

from actors.adapter.batched import BatchedWorlds, describe_batch
from actors.adapter.parallel import Instances, ParallelWorlds, close_quietly, flat_state
from actors.adapter.team import Team
from actors.controllers import RandomLegalActions
from actors.episodes import evaluation_seeds, play
from common.env_config import EnvConfig
from common.errors import InputError
from common.factories import Factory, blamed_on
from common.seeds import Purpose

_TRIAL_STEPS = 4
TRIAL_SEEDS = evaluation_seeds(2, 0, Purpose.TRAINING)


class Source:
    state_size = 0
    state_is_joined = False  # state() is the agents' observations, one after another
    state_fault = "there is no state()"

    def __init__(self, config: EnvConfig, allow: Collection[str]) -> None:
        """Plays a few steps, so that a fault shows before a run folder or an actor exists."""
        if not config.factory:
            raise InputError("name your environment with --env.factory MODULE:FACTORY")
        self._config, self.factory = config, Factory(config.factory, allow)
        with blamed_on(config.factory):
            if config.batched:
                env = self.factory(1, **copy.deepcopy(config.kwargs))
                self.team, self.state_size = describe_batch(
                    env, config.factory, config.picture_side
                )
                close_quietly([env])
            else:
                self._instances = Instances(self.factory, config.kwargs)
                self.team = Team.of(self._instances.lend(1, _Borrower())[0], config.picture_side)
            self._try_out()

    def worlds(self, count: int, with_state: bool = False) -> ParallelWorlds | BatchedWorlds:
        config, state_size = self._config, self.state_size * with_state
        if config.batched:
            env = self.factory(count, **copy.deepcopy(config.kwargs))
            return BatchedWorlds(config, self.team, count, state_size, env)
        worlds = ParallelWorlds(config, self.team, count, state_size)
        worlds.envs = self._instances.lend(count, worlds)
        return worlds

    def _try_out(self) -> None:
        worlds = self.worlds(len(TRIAL_SEEDS), with_state=True)
        worlds.reset(np.arange(len(TRIAL_SEEDS)), TRIAL_SEEDS)
        is_joined = [isinstance(worlds, ParallelWorlds) and self._try_state(worlds)]
        for _ in islice(play(worlds, RandomLegalActions(0), TRIAL_SEEDS), _TRIAL_STEPS):
            if isinstance(worlds, ParallelWorlds) and self.state_size and worlds.envs[0].agents:
                is_joined.append(self._try_state(worlds))
        self.state_is_joined, self.mask_sources = all(is_joined), worlds.rows.mask_sources

    def _try_state(self, worlds: ParallelWorlds) -> bool:
        """Notes the state's size or fault, and says whether it is the joined observations."""
        try:
            state = flat_state(worlds.envs[0])
            if self.state_size not in (0, state.size):
                raise ValueError("its size changes")
        except Exception as error:
            self.state_size = 0
            if getattr(type(worlds.envs[0]), "state", None) not in (None, ParallelEnv.state):
                self.state_fault = f"state() raised {type(error).__name__}"
            return False
        self.state_size = state.size
        rows, own = worlds.rows.observations[0], self.team.layout.sources() >= 0
        return np.array_equal(state, rows[own])


class _Borrower:
    """Gone at once, so what it borrows is idle again."""
