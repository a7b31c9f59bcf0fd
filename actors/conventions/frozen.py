"""The report's kind of convention: a trained policy that learns no more."""

import numpy as np

from actors.controllers import Player
from actors.envs.spread import sensed
from common.specs import Arrays


class FrozenRun:
    def __init__(self, player: Player, fov: float) -> None:
        """`fov` is the one that the policy was trained with."""
        self._player, self._fov = player, fov

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        if first.all():  # each plan has its own number of worlds
            self._policy = self._player(len(first))
        return self._policy.act(sensed(raw["state"], self._fov), first)
