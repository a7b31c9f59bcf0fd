"""Chains a convention of operation into the joint plan that every agent can derive.

A convention is a `Controller` that reads the true state. It must be comprehensive (it answers
in every state) and deterministic, so that all agents derive the same plan from one start.
"""

import math
from typing import NamedTuple

import numpy as np

from actors.controllers import Controller
from actors.conventions.assignment import matched_landmarks
from actors.envs.spread import ACTIONS, Spread
from common.env_config import EnvConfig
from common.errors import InputError
from common.specs import Arrays

TRUTH = ("positions", "velocities", "landmarks")  # each [world, agent or landmark, 2]


class Plan(NamedTuple):
    positions: np.ndarray  # [world, time, agent, 2], from the start to the time limit
    velocities: np.ndarray  # [world, time, agent, 2]
    actions: np.ndarray  # [world, time, agent]
    goals: np.ndarray  # [world, agent, 2], the landmarks that best match the last positions


def empty_plan(config: EnvConfig, worlds: int) -> Plan:
    shape = (worlds, config.spread_steps + 1, config.agents)
    positions, velocities = np.zeros((2, *shape, 2), np.float32)
    return Plan(positions, velocities, np.zeros(shape, np.int64), positions[:, 0].copy())


class Checked:
    """A user's convention. It gets copies, and its answer is checked."""

    def __init__(self, convention: Controller, name: str) -> None:
        self._convention, self._name = convention, name

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        state = {name: raw[name].copy() for name in TRUTH}
        actions, shape = np.asarray(self._convention.act(state, first)), raw["positions"].shape[:2]
        is_whole = actions.shape == shape and actions.dtype.kind in "iu"
        if not (is_whole and actions.min() >= 0 and actions.max() < ACTIONS):
            raise InputError(f"{self._name}: act must return integers 0 to 4, [world, agent]")
        return actions.astype(np.int64)


def chain(convention: Controller, config: EnvConfig, start: Arrays) -> Plan:
    """Apply the convention again and again, in a model with no noise and nothing hidden."""
    worlds = len(start["positions"])
    model = Spread(config.model_copy(update={"noise": 0.0, "fov": math.inf}), worlds)
    model.positions[:], model.velocities[:] = start["positions"], start["velocities"]
    model.landmarks[:] = start["landmarks"]
    plan, everywhere = empty_plan(config, worlds), np.ones(worlds, bool)
    for time in range(config.spread_steps + 1):
        plan.positions[:, time], plan.velocities[:, time] = model.positions, model.velocities
        if time < config.spread_steps:
            first = np.full(worlds, time == 0)
            plan.actions[:, time] = convention.act(model.observe(), first)
            model.step(plan.actions[:, time], everywhere)
    plan.goals[:] = matched_landmarks(model.positions, model.landmarks)
    return plan
