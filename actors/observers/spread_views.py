"""An agent's input in spread: what it senses, and with priors what it believes."""

import math

import numpy as np

from actors.conventions.beliefs import Beliefs
from actors.envs.spread import ACTIONS, DYNAMICS, LANDMARKS, POSITION, teammate_offsets
from actors.observers.nearest_first import list_nearest_first, listed_size, listed_vectors
from actors.observers.turning import true_actions, turn
from common.env_config import EnvConfig
from common.specs import NOTHING, Arrays, ArraySpec, InputSpec

_WAYPOINT_STEPS = 3
_OWN_PLAN_INPUTS = 7  # offsets to the goal, a waypoint and the planned place; the goal's distance


class _SpreadViews:
    """Agents go by id, and no action is ever barred."""

    def __init__(
        self, config: EnvConfig, beliefs: Beliefs | None, worlds: int, sensed: int, priors: int
    ) -> None:
        """`sensed` counts an agent's inputs without priors, and `priors` those that they add."""
        self._config, self._beliefs, agents = config, beliefs, config.agents
        self._team = {
            "order": np.tile(np.arange(agents, dtype=np.int16), (worlds, 1)),
            "alive": np.ones((worlds, agents), bool),
        }
        self._every_action = np.ones((worlds, ACTIONS), bool)
        observation = ArraySpec("float32", (agents, sensed + (priors if beliefs else 0)))
        # With perfect sensing, the joined observations are the state.
        state = ArraySpec("float32", (agents, sensed)) if config.fov < math.inf else NOTHING
        self.spec = InputSpec(agents, ACTIONS, observation, NOTHING, state)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        if self._beliefs:
            self._beliefs.update(raw, first)
        return self._team | self._inputs(raw["observations"], self._beliefs)

    def state(self, raw: Arrays) -> np.ndarray:
        return self._inputs(raw["state"], None)["observation"]

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return NOTHING.zeros(len(actions)), self._every_action

    def _inputs(self, observations: np.ndarray, beliefs: Beliefs | None) -> Arrays:
        raise NotImplementedError


class RawViews(_SpreadViews):
    """The report's layout: mpe2's observation, then where the plan has each agent, by id."""

    def __init__(self, config: EnvConfig, beliefs: Beliefs | None, worlds: int) -> None:
        planned = config.agents - 1 + config.own_prior
        super().__init__(config, beliefs, worlds, 6 * config.agents, 2 * planned)

    def _inputs(self, observations: np.ndarray, beliefs: Beliefs | None) -> Arrays:
        if not beliefs:
            return {"observation": observations.copy()}
        planned = beliefs.planned(beliefs.plan.positions)
        planned = planned[:, None] if self._config.own_prior else planned[:, beliefs.teammates]
        offsets = planned - observations[:, :, None, POSITION:LANDMARKS]
        priors = offsets.reshape(*observations.shape[:2], -1)
        return {"observation": np.concatenate([observations, priors], -1)}


class SortedViews(_SpreadViews):
    """Landmarks and known teammates nearest first, then the agent's own plan, in its own frame."""

    def __init__(self, config: EnvConfig, beliefs: Beliefs | None, worlds: int) -> None:
        self._listed = listed_size(config.agents)
        super().__init__(config, beliefs, worlds, self._listed, _OWN_PLAN_INPUTS * config.own_prior)
        self._vectors = listed_vectors(config.agents)
        self._true_actions = true_actions(DYNAMICS[config.dynamics].thrusts)

    def _inputs(self, observations: np.ndarray, beliefs: Beliefs | None) -> Arrays:
        own = observations[..., POSITION:LANDMARKS]
        if beliefs:
            teammates = beliefs.teammate_places() - own[:, :, None]
            velocities = beliefs.planned(beliefs.plan.velocities)[:, beliefs.teammates]
        else:
            teammates = teammate_offsets(observations)
            velocities = np.zeros_like(teammates)
        features = list_nearest_first(observations, teammates, velocities)
        vectors, heading = self._vectors, LANDMARKS  # the nearest one
        if beliefs and self._config.own_prior:
            plan = beliefs.plan
            goal = plan.goals - own
            ahead, now = (beliefs.planned(plan.positions, steps) for steps in (_WAYPOINT_STEPS, 0))
            distance = np.hypot(goal[..., :1], goal[..., 1:])
            features = np.concatenate([features, goal, ahead - own, now - own, distance], -1)
            heading = self._listed
            vectors = np.append(vectors, heading + np.array([0, 2, 4]))
        frames = turn(features, vectors, heading)
        return {"observation": features, "true_actions": self._true_actions[frames]}
