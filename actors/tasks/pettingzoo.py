"""A user's own environment as a task."""

import time
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from actors.adapter.infos import PREFIX
from actors.adapter.parallel import ParallelWorlds, close_quietly, make_parallel
from actors.adapter.probes import mixer_state, sharing
from actors.adapter.source import TRIAL_SEEDS, Source
from actors.animation.rendered import RenderedFilm
from actors.controllers import Player, RandomLegalActions
from actors.conventions.user_plans import UserPlans
from actors.envs.base import Environment
from actors.episodes import evaluation_seeds, play
from actors.observers.user_views import UserViews, user_spec
from actors.tasks.base import PresentedTask, Scores, check_baseline, with_spread
from common.config import Config
from common.errors import InputError
from common.factories import Factory, blamed_on
from common.process import log

_MOST_NUMBERS_AT_ONCE = 1 << 21
_AGENT_STEPS_IN_A_QUICK_EVALUATION = 25_000
_BATCHED_SPEED = 16
_MOST_INFO_COLUMNS = 2


class PettingZooTask(PresentedTask):
    baselines = ("random",)
    validation_share = 0.1

    def __init__(self, config: Config, allow: Collection[str]) -> None:
        self._config, env = config, config.env
        self.source = source = Source(env, allow)
        self.team = team = source.team
        self.moves = tuple(map(str, range(team.actions)))
        self.facts = {"team_reward": env.team_reward}
        self.help_given = f"{env.convention} priors" if env.has_priors else ""
        most = _MOST_NUMBERS_AT_ONCE // (len(team.names) * (team.layout.size + team.actions))
        self.most_worlds = max(1, min(most, 4096 if env.batched else config.actor.worlds))

        self._order = Factory(env.order, allow).given_settings(env) if env.order else None
        self._convention = None
        if env.has_priors:
            self._convention = Factory(env.convention, allow).given_settings(env)
        encoder = Factory(config.network.encoder, allow) if config.network.encoder else None
        state_size, self.why_no_state = (env.state_size or 0) * config.mixes_by_state, ""
        if config.mixes_by_state and env.state_size is None:
            with blamed_on(source.factory.name):
                state_size, self.why_no_state = mixer_state(source)
        self._with_state = bool(state_size) or env.has_priors
        self.spec = user_spec(team, self._count_priors(), state_size, encoder)
        if self._order:
            with blamed_on(str(env.order)):
                self.observer(1).observe(self._started().observe(), np.ones(1, bool))

    def before_training(self) -> dict[str, int]:
        stored, found = self.spec.state.size, self.source.state_size
        if stored not in (0, found):
            raise InputError(f"env.state_size is {stored}, but state() has {found} numbers")
        if self.why_no_state:
            log.info("the mixer reads the joined observations, since %s", self.why_no_state)
        with blamed_on(self.source.factory.name):
            if warning := sharing(self.source):
                log.warning(warning)
        return {"env.state_size": stored} if self._config.mixes_by_state else {}

    def _started(self) -> Environment:
        world = self.environment(1)
        world.reset(np.arange(1), TRIAL_SEEDS[:1])
        return world

    def _count_priors(self) -> int:
        if not self._config.env.has_priors:
            return 0
        name = self._config.env.convention
        if not callable(getattr(self._convention, "plan", None)):
            raise InputError(f"{name} must return an object with a method plan(start)")
        with blamed_on(name):
            plans = UserPlans(self._convention, 1)
            return plans.priors(self._started().observe(), np.ones(1, bool)).shape[-1]

    @cached_property
    def quick_episodes(self) -> int:  # type: ignore[override]
        """From one episode. No clock is read unless the run's budget is in seconds."""
        config, began = self._config, time.monotonic()
        steps = sum(1 for _ in play(self.source.worlds(1), RandomLegalActions(0), TRIAL_SEEDS[:1]))
        shares = [_AGENT_STEPS_IN_A_QUICK_EVALUATION / (steps * len(self.team.names))]
        if config.max_steps:
            shares.append(max(1000, config.max_steps / 10) / steps)
        if config.max_seconds:
            shares.append(max(3, config.max_seconds / 20) / (time.monotonic() - began))
        return max(2, int(min(shares) * (_BATCHED_SPEED if config.env.batched else 1)))

    def environment(self, worlds: int) -> Environment:
        return self.source.worlds(worlds, self._with_state)

    def observer(self, worlds: int) -> UserViews:
        plans = UserPlans(self._convention, worlds) if self._config.env.has_priors else None
        return UserViews(self.spec, worlds, self._order, plans)

    def baseline(self, name: str, seed: int) -> Player:
        check_baseline(name, self.baselines)
        controller = RandomLegalActions(seed)
        return lambda worlds: controller

    def columns(self, scores: Scores) -> dict[str, str]:
        infos = [name for name in scores if name.startswith(PREFIX)][:_MOST_INFO_COLUMNS]
        return {
            f"return, {self._config.env.team_reward} over agents": with_spread(scores, "return", 3),
            "steps": with_spread(scores, "steps", 1),
        } | {name: f"{scores[name]:.3g}" for name in infos}

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]:
        notes = {
            "cut_off": f"Some episodes were cut off at {self._config.env.pettingzoo_steps} steps, "
            "by env.time_limit.",
            "refused_steps": "Some rewards or observations were not finite, and count as 0.",
        }
        return [note for key, note in notes.items() if any(row[key] for row in rows.values())]

    def film(self, player: Player, seed: int) -> RenderedFilm:
        config, factory = self._config.env, self.source.factory
        keywords = config.kwargs | {"render_mode": "rgb_array"}
        if config.batched or not factory.takes(**keywords):
            raise InputError(f"{factory.name} takes no render_mode, so it cannot be drawn")
        world = ParallelWorlds(config, self.team, 1, self.source.state_size * self._with_state)
        film, seeds = RenderedFilm(), evaluation_seeds(1, seed)
        with blamed_on(factory.name):
            world.envs = [make_parallel(factory, keywords)]
            try:
                world.reset(np.arange(1), seeds)
                film.shoot(world.envs[0])
                for _ in play(world, player(1), seeds):
                    film.shoot(world.envs[0])
            finally:
                close_quietly(world.envs)
        return film
