"""Looks a user's environment over once, and then makes batches of its worlds."""

import contextlib
import copy
from collections.abc import Collection
from itertools import islice

import numpy as np

from actors.adapter.batched import BatchedWorlds, describe_batch
from actors.adapter.parallel import Instances, ParallelWorlds, close_quietly, flat_state
from actors.adapter.team import Team
from actors.controllers import RandomLegalActions
from actors.episodes import evaluation_seeds, play
from common.env_config import EnvConfig
from common.errors import InputError
from common.factories import Factory, blamed_on
from common.keywords import check_not_quoted
from common.seeds import Purpose

_TRIAL_STEPS = 4
TRIAL_SEEDS = evaluation_seeds(2, 0, Purpose.TRAINING)


class Source:
    state_size = 0  # at the start of an episode

    def __init__(self, config: EnvConfig, allow: Collection[str]) -> None:
        """Plays a few steps, so that a fault shows before a run folder or an actor exists."""
        if not config.factory:
            raise InputError("name your environment with --env.factory MODULE:FACTORY")
        self._config, self.factory = config, Factory(config.factory, allow)
        check_not_quoted(config.kwargs, self.factory.defaults)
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
        if isinstance(worlds, ParallelWorlds):
            with contextlib.suppress(Exception):  # it need not have one
                self.state_size = flat_state(worlds.envs[0]).size
        for _ in islice(play(worlds, RandomLegalActions(0), TRIAL_SEEDS), _TRIAL_STEPS):
            pass
        self.mask_sources = worlds.rows.mask_sources


class _Borrower:
    """Gone at once, so what it borrows is idle again."""
