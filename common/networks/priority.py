"""The default priority RNN, for any team and map size.

Q_i[a] = V(s) + the sum over j < i of regret_j[a_j], + regret_i[a], where a regret is an
advantage minus the best legal one, over the team's size. So max Q_{i+1} = Q_i[a_i] holds by
construction, and one TD error trains every micro-step.
"""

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
    previous_actions,
)
from common.networks.scaling import as_float
from common.specs import InputSpec


class PriorityNetwork(TeamNetwork):
    def __init__(self, spec: InputSpec, config: NetworkConfig) -> None:
        super().__init__(spec, config)
        width, half, carried = config.width, config.width // 2, config.width // 8
        self.encoder = nn.Sequential(
            nn.Flatten(2),
            nn.Linear(self.senses.features // spec.agents, width),
            nn.LayerNorm(width),
            nn.ReLU(),
            nn.Linear(width, half),
            nn.ReLU(),
        )
        self.value_head = nn.Sequential(nn.Linear(half, half), nn.ReLU(), ExactLinear(half, 1))
        self.first_state = nn.Sequential(nn.Linear(half, carried), nn.Tanh())
        self.step_input = nn.Linear(half + spec.view.size + spec.actions, width)
        self.gates = nn.Linear(width, 2 * carried)
        self.advantage_head = nn.Sequential(
            nn.Linear(width + carried, half), nn.ReLU(), ExactLinear(half, spec.actions)
        )

    def _encode(self, inputs: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """Features per agent, their mean over the living, and each agent's share of that mean."""
        features = self.encoder(self.senses(inputs["observation"]))
        alive = inputs["alive"].float()
        share = alive / alive.sum(1, keepdim=True).clamp(min=1)
        return features, (features * share.unsqueeze(-1)).sum(1), share

    def _micro_steps(
        self, state: Tensor, features: Tensor, view: Tensor, previous: Tensor, alive: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Advantages [batch, agent, action] for a run of agents, and the state after them."""
        joined = torch.cat([features, as_float(view).flatten(2), previous.to(features)], -1)
        hidden = self.step_input(joined).relu()
        # The gates read the input alone (a minimal GRU), so one product serves all agents.
        gate, candidate = self.gates(hidden).chunk(2, -1)
        gate = gate.sigmoid() * alive.unsqueeze(-1)
        states = []
        for agent_gate, agent_candidate in zip(gate.unbind(1), candidate.unbind(1), strict=True):
            state = torch.lerp(state, agent_candidate, agent_gate)
            states.append(state)
        return self.advantage_head(torch.cat([hidden, torch.stack(states, 1)], -1)), state

    def value(self, inputs: Tensors) -> Tensor:
        """V [batch], which is the team's best Q."""
        return self.value_head(self._encode(inputs)[1]).squeeze(-1)

    def forward(self, rows: Tensors) -> Tensor:
        """Q [batch] of the stored joint actions."""
        features, team, share = self._encode(rows)
        previous = previous_actions(rows["action"], self.actions)
        advantage, _ = self._micro_steps(
            self.first_state(team), features, rows["view"], previous, rows["alive"]
        )
        taken = advantage.gather(-1, rows["action"].long().unsqueeze(-1)).squeeze(-1)
        regret = (taken - best_legal(advantage, rows["mask"])) * share
        return self.value_head(team).squeeze(-1) + regret.sum(1)

    def all_turns(self, inputs: Tensors) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
        """From every turn's view, mask and action to the Q [batch, turn, action] that `decide`
        would see there, had the earlier turns picked those actions."""
        features, team, share = self._encode(inputs)
        state, value = self.first_state(team), self.value_head(team)

        def values(view: Tensor, mask: Tensor, action: Tensor) -> Tensor:
            previous = previous_actions(action, self.actions)
            advantage, _ = self._micro_steps(state, features, view, previous, inputs["alive"])
            regret = (advantage - best_legal(advantage, mask).unsqueeze(-1)) * share.unsqueeze(-1)
            taken = regret.gather(-1, action.long().unsqueeze(-1))
            earlier = nn.functional.pad(taken[:, :-1], (0, 0, 1, 0)).cumsum(1)
            return value.unsqueeze(-1) + earlier + regret

        return values

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        features, team, share = self._encode(inputs)
        state, best = self.first_state(team), self.value_head(team)
        one_hot = torch.eye(self.actions)
        previous = torch.zeros(team.shape[0], 1, self.actions)
        for turn in range(features.shape[1]):
            agent = slice(turn, turn + 1)
            view, mask = turns.look(turn)
            advantage, state = self._micro_steps(
                state, features[:, agent], view.unsqueeze(1), previous, inputs["alive"][:, agent]
            )
            advantage = advantage.squeeze(1)
            q = best + (advantage - best_legal(advantage, mask).unsqueeze(1)) * share[:, agent]
            action = turns.pick(turn, q).unsqueeze(1)
            best, previous = q.gather(1, action), one_hot[action]
        return inputs["memory"]
