"""Two robots must stand on two pads at once. An ordinary PettingZoo environment.

pcrl check-env pads:Pads
pcrl train pettingzoo --env.factory pads:Pads --env.kwargs.side 5 --max-seconds 30
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

MOVES = np.array([(0, 0), (-1, 0), (0, -1), (1, 0), (0, 1)])  # stay, up, left, down, right


class Pads(ParallelEnv):
    def __init__(self, side=5, max_steps=20, render_mode=None):
        self.metadata = {"name": "pads", "render_modes": ["rgb_array"]}
        self.side, self.max_steps, self.render_mode = side, max_steps, render_mode
        self.possible_agents = ["ada", "bo"]
        self.rng = np.random.default_rng()
        self.observed = spaces.Dict(
            action_mask=spaces.MultiBinary(len(MOVES)),
            pads=spaces.Box(-side, side, (2, 2)),  # offsets from the robot
            teammate=spaces.Box(-side, side, (2,)),
        )
        self.moves = spaces.Discrete(len(MOVES))

    def observation_space(self, agent):
        return self.observed

    def action_space(self, agent):
        return self.moves

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        cells = self.rng.choice(self.side**2, 4, replace=False)
        self.robots, self.pads = np.stack(np.divmod(cells, self.side), 1).reshape(2, 2, 2)
        self.agents, self.steps = list(self.possible_agents), 0
        return self.observations(), {name: {} for name in self.agents}

    def step(self, actions):
        names = self.agents
        self.robots += MOVES[[actions[name] for name in names]]
        self.steps += 1
        covered = int((self.robots[:, None] == self.pads).all(2).any(0).sum())
        success = covered == 2
        timed_out = not success and self.steps >= self.max_steps
        if success or timed_out:
            self.agents = []
        return (
            self.observations(),
            dict.fromkeys(names, covered / 2 - 1),
            dict.fromkeys(names, success),
            dict.fromkeys(names, timed_out),
            {name: {"success": success} for name in names},
        )

    def observations(self):
        return {
            name: {
                "action_mask": self.is_inside(place + MOVES).astype(np.int8),
                "pads": (self.pads - place).astype(np.float32),
                "teammate": (other - place).astype(np.float32),
            }
            for name, place, other in zip(
                self.possible_agents, self.robots, self.robots[::-1], strict=True
            )
        }

    def is_inside(self, places):
        return ((places >= 0) & (places < self.side)).all(-1)

    def render(self):
        cells = np.full((self.side, self.side, 3), 245, np.uint8)
        cells[*self.pads.T] = 170, 220, 170
        picture = cells.repeat(5, 0).repeat(5, 1)
        for (row, column), colour in zip(
            5 * self.robots, [(0, 114, 178), (213, 94, 0)], strict=True
        ):
            picture[row + 1 : row + 4, column + 1 : column + 4] = colour
        return picture
