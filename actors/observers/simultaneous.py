"""Turns an observer of micro-steps into one for agents that all choose at once."""

from dataclasses import replace

import numpy as np

from actors.observers.base import Observer
from common.specs import NOTHING, Arrays, ArraySpec


class Simultaneous:
    """Agents go by id, and each one's view joins its observation.

    The inner observer must not read the earlier agents' actions, for there are none.
    """

    def __init__(self, inner: Observer) -> None:
        self._inner = inner
        agents, features = inner.spec.observation.shape
        joined = ArraySpec(inner.spec.observation.dtype, (agents, features + inner.spec.view.size))
        self.spec = replace(inner.spec, observation=joined, view=NOTHING)

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        inputs = self._inner.observe(raw, first)
        no_actions = np.zeros_like(inputs["order"])
        looks = [self._inner.look(turn, no_actions) for turn in range(self.spec.agents)]
        views, masks = (np.stack(arrays, 1) for arrays in zip(*looks, strict=True))
        by_id = np.arange(len(first))[:, None], inputs["order"].argsort(1)
        self._masks = masks[by_id]
        inputs["observation"] = np.concatenate([inputs["observation"], views], -1)
        return {name: array[by_id] for name, array in inputs.items()}

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.spec.view.zeros(len(actions)), self._masks[:, turn]
