"""A network and an observer, choosing the team's actions in a batch of worlds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from actors.exploration import Exploration
from actors.observers.base import Observer, TeamObserver
from common.networks.base import TeamNetwork, consistent_argmax
from common.networks.priority import PriorityNetwork
from common.specs import Arrays


class Decision(NamedTuple):
    actions: np.ndarray  # [world, agent], by agent id
    rows: Arrays  # all that the network saw and chose, in priority order
    q: Tensor  # [world, turn, action]


class _Turns:
    """Applies the conventions and exploration to each micro-step, and records it."""

    def __init__(
        self, observer: Observer, alive: np.ndarray, tolerance: float, explore: Exploration | None
    ) -> None:
        self._observer, self._alive, self._tolerance = observer, alive, tolerance
        self._explore = explore
        self._at_random = explore.draw(alive.shape[1]) if explore else np.zeros_like(alive)
        self.views = observer.spec.view.zeros(*alive.shape)
        self.masks = np.zeros((*alive.shape, observer.spec.actions), bool)
        self.actions = np.zeros(alive.shape, np.int16)
        self.q = torch.empty(self.masks.shape)

    def look(self, turn: int) -> tuple[Tensor, Tensor]:
        return self._shown(turn, *self._observer.look(turn, self.actions))

    def _shown(
        self, turn: int | slice, view: np.ndarray, mask: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        mask = mask & self._alive[:, turn, None]
        # An agent that has left or cannot move takes action 0, so every maximum is finite.
        mask[..., 0] |= ~mask.any(axis=-1)
        self.views[:, turn], self.masks[:, turn] = view, mask
        return torch.from_numpy(view), torch.from_numpy(mask)

    def pick(self, turn: int, q: Tensor) -> Tensor:
        mask = self.masks[:, turn]
        action = consistent_argmax(q, torch.from_numpy(mask), self._tolerance).numpy()
        if self._explore:
            at_random = self._at_random[:, turn]
            action[at_random] = self._explore.random_legal(mask[at_random])
        self.actions[:, turn] = action
        self.q[:, turn] = q
        return torch.from_numpy(action)

    def settle(self, observer: TeamObserver, values: Callable[..., Tensor]) -> None:
        """Pick for all turns at once, on a guess at the earlier picks, until the guess holds.

        The picks are those of one turn after another, since each pass gets at least one more turn
        right. An agent's pick seldom changes another's, so about three passes do for any team.
        """
        while True:
            view, mask = self._shown(slice(None), *observer.look_at_all(self.actions))
            q = values(view, mask, torch.from_numpy(self.actions))
            picks = consistent_argmax(q, mask, self._tolerance).numpy()
            if (picks == self.actions).all():
                self.q = q
                return
            self.actions[:] = picks


class Policy:
    def __init__(self, network: TeamNetwork, observer: Observer, worlds: int) -> None:
        self._network = network
        self._observer = observer
        self._memory = network.memory_spec.zeros(worlds)
        self._previous = np.zeros((worlds, observer.spec.agents), np.int64)
        self._stack = observer.spec.observation.zeros(worlds, observer.spec.history + 1)

    @torch.inference_mode()
    def decide(
        self, raw: Arrays, first: np.ndarray, explore: Exploration | None = None
    ) -> Decision:
        self._memory[first], self._previous[first] = 0, -1
        inputs = self._observer.observe(raw, first) | {"memory": self._memory.copy()}
        if self._network.reads_previous_action:
            meanings = inputs.get("true_actions", np.arange(self._observer.spec.actions))
            inputs["previous_action"] = meanings == self._previous[..., None]
        tolerance = (explore or self._network).tie_tolerance
        turns = _Turns(self._observer, inputs["alive"], tolerance, explore)
        tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
        if self._observer.spec.screen:
            tensors["observation"] = self._stacked(inputs["observation"], first)
        network, observer = self._network, self._observer
        if (
            not explore
            and isinstance(observer, TeamObserver)
            and isinstance(network, PriorityNetwork)
        ):
            turns.settle(observer, network.all_turns(tensors))
        else:
            self._memory[:] = network.decide(tensors, turns).numpy()
        actions, picked = np.zeros(turns.actions.shape, np.int64), turns.actions
        if "true_actions" in inputs:
            picked = np.take_along_axis(inputs["true_actions"], picked[..., None], -1)[..., 0]
        np.put_along_axis(actions, inputs["order"], picked, axis=1)
        self._previous[:] = np.where(inputs["alive"], actions, -1)  # its readers go by id
        rows = inputs | {"view": turns.views, "mask": turns.masks, "action": turns.actions}
        return Decision(actions, rows, turns.q)

    def _stacked(self, frame: np.ndarray, first: np.ndarray) -> Tensor:
        """The latest frames, oldest first. An episode's first stands in for those before it."""
        self._stack = np.concatenate([self._stack[:, 1:], frame[:, None]], 1)
        self._stack[first] = frame[first, None]
        return torch.from_numpy(self._stack)

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        return self.decide(raw, first).actions
