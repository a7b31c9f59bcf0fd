"""The real mpe2 behind the environment seam, to check a result without our kernel's physics."""

import numpy as np
from mpe2 import simple_spread_v4

from actors.envs.base import Outcome
from actors.envs.spread import Spread, sensed
from common.env_config import EnvConfig
from common.specs import Arrays


class ReferenceSpread:
    """Starts and noise are drawn as the kernel draws them, so a seed names the same episode."""

    def __init__(self, config: EnvConfig, worlds: int) -> None:
        self._fov, self._chance = config.fov, Spread(config, worlds)
        self._envs = [
            simple_spread_v4.parallel_env(N=config.agents, max_cycles=config.spread_steps)
            for _ in range(worlds)
        ]
        self._state = np.zeros((worlds, config.agents, 6 * config.agents), np.float32)
        self._collisions = np.zeros(worlds)

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self._chance.reset(worlds, seeds)
        self._collisions[worlds] = 0
        for world in worlds:
            env = self._envs[world]
            env.reset()
            places = np.concatenate([self._chance.positions[world], self._chance.landmarks[world]])
            for entity, place in zip(env.unwrapped.world.entities, places, strict=True):
                entity.state.p_pos = place
            self._state[world] = env.state().reshape(self._state.shape[1:])

    def observe(self) -> Arrays:
        return sensed(self._state, self._fov)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        actions = self._chance.disturbed(actions, active)
        reward, over = np.zeros(len(active)), np.zeros_like(active)
        for world in np.flatnonzero(active):
            env = self._envs[world]
            names, real = env.possible_agents, env.unwrapped
            observations, rewards, *_ = env.step(dict(zip(names, actions[world], strict=True)))
            self._state[world] = [observations[name] for name in names]
            reward[world], over[world] = np.mean(list(rewards.values())), not env.agents
            penalties = (real.scenario.reward(agent, real.world) for agent in real.world.agents)
            self._collisions[world] -= sum(penalties) / 2
        return Outcome(reward, reward, np.zeros_like(active), over)

    def measures(self) -> Arrays:
        return {"collisions": self._collisions}
