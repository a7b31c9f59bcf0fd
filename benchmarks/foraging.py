"""Level-based foraging (the lbforaging package) as a ParallelEnv."""

import gymnasium
import lbforaging  # noqa: F401 (registers its tasks)
from pettingzoo import ParallelEnv


class Foraging(ParallelEnv):
    def __init__(self, task="Foraging-8x8-2p-2f-v3"):
        self.game = gymnasium.make(task, disable_env_checker=True).unwrapped
        self.possible_agents = [f"player_{number}" for number in range(self.game.n_agents)]

    def observation_space(self, agent):
        return self.game.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent):
        return self.game.action_space[self.possible_agents.index(agent)]

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents
        observations, _ = self.game.reset(seed=seed)
        return dict(zip(self.agents, observations, strict=True)), {name: {} for name in self.agents}

    def step(self, actions):
        names = self.agents
        observations, rewards, over, *_ = self.game.step([actions[name] for name in names])
        cleared = not self.game.field.any()  # the game reports its time limit as an end too
        self.agents = [] if over else names
        return (
            dict(zip(names, observations, strict=True)),
            dict(zip(names, rewards, strict=True)),
            dict.fromkeys(names, cleared),
            dict.fromkeys(names, over and not cleared),
            {name: {"success": cleared} for name in names},
        )
