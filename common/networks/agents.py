"""One Q network that all agents share and each runs by itself, for QMIX, VDN and IQL.

Its observers list agents by id. An agent's memory is its GRU's state, then its previous
action one-hot; either part may be absent.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.networks.base import ExactLinear, TeamNetwork, Tensors, Turns, as_float, rows_at
from common.specs import ArraySpec, InputSpec


class AgentNetwork(TeamNetwork):
    def __init__(self, spec: InputSpec, config: NetworkConfig, mixer: nn.Module) -> None:
        super().__init__(spec, config)
        width = config.width
        self._carried = width * config.recurrent
        self._recalled = spec.actions * config.previous_action
        self.memory_spec = ArraySpec("float32", (spec.agents, self._carried + self._recalled))
        features = spec.observation.size // spec.agents + self._recalled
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

    def _encode(self, observation: Tensor, memory: Tensor) -> Tensor:
        inputs = as_float(observation)
        if self._recalled:
            inputs = torch.cat([inputs, memory[..., self._carried :].to(inputs)], -1)
        return self.encoder(inputs)

    def _recur(self, features: Tensor, state: Tensor) -> Tensor:
        assert self.gru
        return self.gru(features.flatten(0, 1), state.flatten(0, 1)).view_as(state)

    def _values(self, features: Tensor) -> Tensor:
        out = self.head(features)
        if not self._is_dueling:
            return out
        advantage = out[..., :-1]
        return advantage + (out[..., -1:] - advantage.mean(-1, keepdim=True))

    def along(self, window: Tensors, burn_in: int) -> Callable[[Tensor], Tensor]:
        """Gives Q [batch, k, agent, action] at any rows [batch, k] of a window.

        A GRU starts from the window's stored state, and again from zero with each episode.
        """
        observation, memory = window["observation"], window["memory"]
        if not self.gru:
            return lambda rows: self._values(
                self._encode(rows_at(observation, rows), rows_at(memory, rows))
            )
        state, states = memory[:, 0, :, : self._carried], []
        for time, features in enumerate(self._encode(observation, memory).unbind(1)):
            if time == burn_in:
                state = state.detach()
            state = self._recur(features, state * ~window["first"][:, time, None, None])
            states.append(state)
        q = self._values(torch.stack(states, 1))
        return lambda rows: rows_at(q, rows)

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        features = self._encode(inputs["observation"], inputs["memory"])
        if self.gru:
            features = self._recur(features, inputs["memory"][..., : self._carried])
        actions = []
        for turn, q in enumerate(self._values(features).unbind(1)):
            turns.look(turn)
            actions.append(turns.pick(turn, q))
        previous = torch.eye(self.actions, self._recalled)[torch.stack(actions, 1)]
        return torch.cat([features[..., : self._carried], previous], -1)
