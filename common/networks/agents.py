"""One Q network that all agents share and each runs by itself, for QMIX, VDN and IQL.

Its observers list agents by id, so that a row of its memory stays with one agent.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.networks.base import ExactLinear, TeamNetwork, Tensors, Turns, dueling, rows_at
from common.specs import ArraySpec, InputSpec


class AgentNetwork(TeamNetwork):
    def __init__(self, spec: InputSpec, config: NetworkConfig, mixer: nn.Module) -> None:
        super().__init__(spec, config)
        width = config.width
        self.memory_spec = ArraySpec("float32", (spec.agents, width * config.recurrent))
        self.reads_previous_action = config.previous_action
        features = self.senses.features // spec.agents + spec.actions * config.previous_action
        self._is_dueling = config.kind != "paper"
        if config.kind == "paper":
            layers = [nn.LayerNorm(features), nn.Linear(features, width), nn.ReLU()]
            layers += [nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.LayerNorm(width)]
        else:
            layers = [nn.Linear(features, width), nn.LayerNorm(width), nn.ReLU()]
            layers += [nn.Linear(width, width), nn.ReLU()]
        self.encoder = nn.Sequential(*layers)
        self.gru = nn.GRUCell(width, width) if config.recurrent else None
        self.head = ExactLinear(width, spec.actions + self._is_dueling)
        self.mixer = mixer  # for training only

    def _encode(self, column: Callable[[str], Tensor]) -> Tensor:
        inputs = self.senses(column("observation"))
        if self.reads_previous_action:
            inputs = torch.cat([inputs, column("previous_action").to(inputs)], -1)
        return self.encoder(inputs)

    def _recur(self, features: Tensor, state: Tensor) -> Tensor:
        assert self.gru
        return self.gru(features.flatten(0, 1), state.flatten(0, 1)).view_as(state)

    def _values(self, features: Tensor) -> Tensor:
        out = self.head(features)
        return dueling(out) if self._is_dueling else out

    def along(self, window: Tensors, burn_in: int) -> Callable[[Tensor], Tensor]:
        """Gives Q [batch, k, agent, action] at any rows [batch, k] of a window.

        A GRU starts from the window's stored state, and again from zero with each episode,
        and when its agent joins.
        """
        if not self.gru:
            return lambda rows: self._values(self._encode(lambda name: rows_at(window[name], rows)))
        state, states = window["memory"][:, 0], []
        for time, features in enumerate(self._encode(window.__getitem__).unbind(1)):
            if time == burn_in:
                state = state.detach()
            state = self._recur(features, state * ~window["first"][:, time, None, None])
            states.append(state)
            state = state * window["alive"][:, time, :, None]
        q = self._values(torch.stack(states, 1))
        return lambda rows: rows_at(q, rows)

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        features, memory = self._encode(inputs.__getitem__), inputs["memory"]
        if self.gru:
            features = self._recur(features, memory)
            memory = features * inputs["alive"].unsqueeze(-1)
        for turn, q in enumerate(self._values(features).unbind(1)):
            turns.look(turn)
            turns.pick(turn, q)
        return memory
