"""The paper's network: the state's features start an LSTM that reads the previous action."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.networks.base import (
    ExactLinear,
    TeamNetwork,
    Tensors,
    Turns,
    best_legal,
    consistent_argmax,
)
from common.specs import InputSpec


class PaperNetwork(TeamNetwork):
    def __init__(self, spec: InputSpec, config: NetworkConfig) -> None:
        super().__init__(spec, config)
        self.encoder = nn.Sequential(nn.Flatten(1), nn.Linear(self.senses.features, config.width))
        self.lstm = nn.LSTMCell(spec.actions, config.width)
        self.head = ExactLinear(config.width, spec.actions)

    def _unroll(self, inputs: Tensors, pick: Callable[[int, Tensor], Tensor]) -> Tensor:
        """Q [batch, agent, action], where each micro-step reads the action picked before it."""
        features = self.encoder(self.senses(inputs["observation"]))
        state = (features, features)
        one_hot = torch.eye(self.actions, device=features.device)
        previous = features.new_zeros(features.shape[0], self.actions)
        values = []
        for turn in range(inputs["alive"].shape[1]):
            state = self.lstm(previous, state)
            values.append(self.head(state[0]))
            previous = one_hot[pick(turn, values[-1])]
        return torch.stack(values, 1)

    def forward(self, rows: Tensors) -> Tensor:
        """Q [batch, agent, action] along the stored actions."""
        return self._unroll(rows, lambda turn, _: rows["action"][:, turn].long())

    def greedy_maxima(self, rows: Tensors) -> Tensor:
        """Each micro-step's best Q [batch, agent], along the greedy actions."""
        mask = rows["mask"]
        q = self._unroll(
            rows, lambda turn, q: consistent_argmax(q, mask[:, turn], self.tie_tolerance)
        )
        return best_legal(q, mask)

    def value(self, rows: Tensors) -> Tensor:
        return self.greedy_maxima(rows)[:, -1]

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        def pick(turn: int, q: Tensor) -> Tensor:
            turns.look(turn)
            return turns.pick(turn, q)

        self._unroll(inputs, pick)
        return inputs["memory"]
