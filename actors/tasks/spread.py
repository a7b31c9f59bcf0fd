"""MPE's simple_spread as a task, with or without epistemic priors."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from actors.animation.spread import SpreadFilm
from actors.controllers import Controller, Player, RandomActions
from actors.conventions.assignment import Assignment
from actors.conventions.beliefs import Beliefs
from actors.conventions.cbs import ConflictBasedSearch
from actors.conventions.followers import BlindReplay, SteerToGoal
from actors.conventions.frozen import FrozenRun
from actors.conventions.plan import Checked
from actors.envs.base import Environment
from actors.envs.spread import ACTIONS, DYNAMICS, Spread
from actors.episodes import record
from actors.evaluation import trained_player
from actors.observers.base import StateObserver
from actors.observers.spread_views import RawViews, SortedViews
from actors.tasks.base import PresentedTask, Scores, check_baseline, with_spread
from common.config import Config
from common.env_config import EnvConfig
from common.errors import InputError
from common.factories import Factory, module_of
from common.policy_files import thaw

# Every agent observes every other, and a plan holds every agent at every step.
_MOST_PAIRS_AT_ONCE = 1 << 21
_PAIRS_IN_A_QUICK_EVALUATION = 1 << 16
# A batch of worlds plans in one go, which should not hold up a signal for more than a second or so.
_MOST_PLANNING_AT_ONCE = 1 << 23

_PLANNERS: dict[str, Callable[[EnvConfig], Controller]] = {
    "assignment": Assignment,
    "cbs": ConflictBasedSearch,
}
_FOLLOWERS: dict[str, Callable[[Controller, EnvConfig, int], Controller]] = {
    "replay": BlindReplay,
    "steer": SteerToGoal,
}


def build_convention(config: EnvConfig, allow: Collection[str] = ()) -> Controller:
    name = config.convention
    if name in _PLANNERS:
        return _PLANNERS[name](config)
    if config.frozen:
        return _frozen_convention(config, allow)
    if not module_of(name):
        raise InputError(f"no convention named {name}")
    convention = Factory(name, allow).given_settings(config)
    if not callable(getattr(convention, "act", None)):
        raise InputError(f"{name} must return an object with a method act(state, first)")
    checked, world = Checked(convention, name), Spread(config, 1)
    # One trial now, so that a fault shows before a run folder or an actor exists.
    world.reset(np.arange(1), np.zeros(1, np.uint64))
    checked.act(world.observe(), np.ones(1, bool))
    return checked


def _frozen_convention(config: EnvConfig, allow: Collection[str]) -> FrozenRun:
    trained, weights = thaw(str(config.frozen))
    for key in ("name", "agents", "dynamics"):
        if (then := getattr(trained.env, key)) != (now := getattr(config, key)):
            raise InputError(f"the convention's run has env.{key} {then}, and this one {now}")
    return FrozenRun(trained_player(trained, SpreadTask(trained, allow), weights), trained.env.fov)


class SpreadTask(PresentedTask):
    validation_share = 0.5

    def __init__(self, config: Config, allow: Collection[str] = ()) -> None:
        self._env = env = config.env
        self._gamma = config.learning.gamma
        self._convention = build_convention(env, allow) if env.has_priors else None
        pairs = env.agents * max(env.agents, env.spread_steps)
        self.most_worlds = max(1, _MOST_PAIRS_AT_ONCE // pairs)
        if env.has_priors:
            planning = env.agents**2 * env.spread_steps * (16 if env.convention == "cbs" else 1)
            self.most_worlds = max(1, min(self.most_worlds, _MOST_PLANNING_AT_ONCE // planning))
        self.quick_episodes = max(1, min(self.most_worlds, _PAIRS_IN_A_QUICK_EVALUATION // pairs))
        self.moves = DYNAMICS[env.dynamics].moves
        self.facts = {}
        self.help_given = f"{env.convention} priors" if env.has_priors else ""
        self.baselines: tuple[str, ...] = ("assignment", "random")
        if env.has_priors:
            planners = dict.fromkeys(("assignment", env.convention))
            self.baselines = (*planners, *_FOLLOWERS, "random")

    def environment(self, worlds: int) -> Environment:
        return Spread(self._env, worlds, self._gamma)

    def observer(self, worlds: int) -> StateObserver:
        views = RawViews if self._env.layout == "raw" else SortedViews
        return views(self._env, self._beliefs(worlds), worlds)

    def _beliefs(self, worlds: int) -> Beliefs | None:
        return Beliefs(self._convention, self._env, worlds) if self._convention else None

    def baseline(self, name: str, seed: int) -> Player:
        env = self._env
        check_baseline(name, dict.fromkeys((*_PLANNERS, *_FOLLOWERS, *self.baselines)))
        convention = self._convention or Assignment(env)
        if name in _FOLLOWERS:
            return lambda worlds: _FOLLOWERS[name](convention, env, worlds)
        if name == "random":
            controller: Controller = RandomActions(env.agents, ACTIONS, seed)
        else:
            controller = _PLANNERS[name](env) if name in _PLANNERS else convention
        return lambda worlds: controller

    def columns(self, scores: Scores) -> dict[str, str]:
        joined = "sum" if DYNAMICS[self._env.dynamics].summed_score else "mean"
        return {
            f"return, {joined} over agents": with_spread(scores, "return", 2),
            "collisions": f"{scores['collisions']:.2f}",
        }

    def footnotes(self, rows: Mapping[str, Scores]) -> list[str]:
        planners = [name for name in rows if name in (*_PLANNERS, self._env.convention)]
        followers = [name for name in rows if name in _FOLLOWERS]
        remarks = {
            "Planners alone, given the true state": planners,
            "Scripts that follow the plan": followers,
        }
        return [f"{remark}: {', '.join(names)}." for remark, names in remarks.items() if names]

    def film(self, player: Player, seed: int) -> SpreadFilm:
        states = record(self.environment(1), player(1), seed, "state")
        return SpreadFilm(states, self._env.fov, self._beliefs(1))


class ReferenceSpreadTask(SpreadTask):
    def __init__(self, config: Config, allow: Collection[str] = ()) -> None:
        if config.env.dynamics != "mpe2":
            raise InputError("--reference plays mpe2, which does not have the report's dynamics")
        super().__init__(config, allow)
        self.most_worlds = min(self.most_worlds, 50)  # each holds a 2 MB screen

    def environment(self, worlds: int) -> Environment:
        from actors.envs.spread_reference import ReferenceSpread  # mpe2 loads pygame

        return ReferenceSpread(self._env, worlds)
