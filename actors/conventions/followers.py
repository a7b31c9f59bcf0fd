"""Baselines that use the plan without learning, and sense no teammate."""

import numpy as np

from actors.controllers import Controller
from actors.conventions.assignment import steer
from actors.conventions.beliefs import Beliefs
from actors.envs.spread import LANDMARKS, POSITION, VELOCITY
from common.env_config import EnvConfig
from common.specs import Arrays


class BlindReplay:
    """Takes the plan's actions, whatever has happened."""

    def __init__(self, convention: Controller, config: EnvConfig, worlds: int) -> None:
        self._beliefs = Beliefs(convention, config, worlds)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        self._beliefs.update(raw, first)
        return self._beliefs.planned(self._beliefs.plan.actions)


class SteerToGoal:
    """Steers each agent from where it is to the goal that the plan gave it."""

    def __init__(self, convention: Controller, config: EnvConfig, worlds: int) -> None:
        self._config, self._beliefs = config, Beliefs(convention, config, worlds)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        self._beliefs.update(raw, first)
        own = raw["observations"]
        offsets = self._beliefs.plan.goals - own[..., POSITION:LANDMARKS]
        return steer(self._config, offsets, own[..., VELOCITY:POSITION])
