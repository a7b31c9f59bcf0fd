"""Parts of your own for pads.py. Each is one flag of `pcrl train pettingzoo`."""

import numpy as np
from pads import MOVES
from torch import nn


def _distances(observations):
    """[world, robot, pad]. A row has the observation's keys in sorted order: pads, teammate."""
    offsets = observations[..., :4].reshape(-1, 2, 2, 2)
    return offsets, np.abs(offsets).sum(-1)


def nearest_first(settings):
    """--algo pcrl --env.order pads_parts:nearest_first"""
    return lambda now: _distances(now["observations"])[1].min(-1).argsort(-1, kind="stable")


class ShortestMatching:
    """--algo qmix-ep --env.convention pads_parts:ShortestMatching"""

    def __init__(self, settings):
        pass

    def plan(self, start):
        """Each robot's pad, one-hot, as [world, time, robot, prior]. One step lasts throughout."""
        distances = _distances(start["observations"])[1]
        crossed = distances[:, [0, 1], [1, 0]].max(-1) < distances[:, [0, 1], [0, 1]].max(-1)
        return np.where(crossed[:, None, None, None], 1 - np.eye(2), np.eye(2))


def encoder(shape):
    """--network.encoder pads_parts:encoder"""
    return nn.Sequential(nn.Flatten(), nn.Linear(np.prod(shape), 64), nn.SiLU())


class BatchedPads:
    """--env.factory pads_parts:BatchedPads --env.batched true --actor.worlds 256"""

    possible_agents = ("ada", "bo")
    actions = len(MOVES)

    def __init__(self, worlds, side=5, max_steps=20):
        self.side, self.max_steps = side, max_steps
        self.robots, self.pads = np.zeros((2, worlds, 2, 2), int)
        self.steps = np.zeros(worlds, int)

    def reset(self, worlds, seeds):
        for world, seed in zip(worlds, seeds, strict=True):
            cells = np.random.default_rng(seed).choice(self.side**2, 4, replace=False)
            places = np.stack(np.divmod(cells, self.side), 1)
            self.robots[world], self.pads[world], self.steps[world] = places[:2], places[2:], 0

    def observe(self):
        pads = (self.pads[:, None] - self.robots[:, :, None]).reshape(-1, 2, 4)
        ahead = self.robots[:, :, None] + MOVES
        return {
            "observations": np.concatenate([pads, self.robots[:, ::-1] - self.robots], -1),
            "masks": ((ahead >= 0) & (ahead < self.side)).all(-1),
        }

    def covered(self):
        return (self.robots[:, :, None] == self.pads[:, None]).all(3).any(1).sum(1)

    def step(self, actions, active):
        self.robots[active] += MOVES[actions[active]]
        self.steps += active
        covered = self.covered()
        rewards = np.repeat(covered[:, None] / 2 - 1, 2, axis=1)
        return rewards, covered == 2, self.steps >= self.max_steps

    def infos(self):
        return {"success": self.covered() == 2}
