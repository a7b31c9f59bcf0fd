"""The paper's baseline: a DQN with one output for each of the team's joint actions."""

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.joint_size import joint_actions
from common.networks.base import ExactLinear, TeamNetwork, Tensors, Turns, dueling
from common.specs import InputSpec


def _joint_mask(masks: Tensor) -> Tensor:
    """Each agent's legal actions [batch, agent, action] to the team's [batch, joint action]."""
    joint, *others = masks.unbind(1)
    for mask in others:
        joint = (joint.unsqueeze(2) & mask.unsqueeze(1)).flatten(1)
    return joint


class JointNetwork(TeamNetwork):
    """A joint action's number has the agents' actions for digits, the first agent's first.

    Its observers' masks must not depend on the earlier agents' actions.
    """

    place_values: Tensor

    def __init__(self, spec: InputSpec, config: NetworkConfig) -> None:
        outputs, width = joint_actions(spec, config), config.width
        super().__init__(spec, config)
        self._is_dueling = config.kind != "paper"
        self.encoder = nn.Sequential(
            nn.Flatten(1),
            nn.Linear(self.senses.features, width),
            nn.LayerNorm(width) if self._is_dueling else nn.Identity(),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
        )
        self.head = ExactLinear(width, outputs + self._is_dueling)
        places = spec.actions ** torch.arange(spec.agents).flip(0)
        self.register_buffer("place_values", places, persistent=False)

    def _values(self, observation: Tensor) -> Tensor:
        out = self.head(self.encoder(self.senses(observation)))
        return dueling(out) if self._is_dueling else out

    def legal_values(self, rows: Tensors) -> Tensor:
        """Q [batch, joint action], and -inf where any agent's action is masked."""
        return self._values(rows["observation"]).masked_fill(~_joint_mask(rows["mask"]), -torch.inf)

    def forward(self, rows: Tensors) -> Tensor:
        """Q [batch] of the stored joint actions."""
        joint = (rows["action"] * self.place_values).sum(1, keepdim=True)
        return self._values(rows["observation"]).gather(1, joint).squeeze(1)

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        masks = [turns.look(turn)[1] for turn in range(inputs["alive"].shape[1])]
        q = self.legal_values(inputs | {"mask": torch.stack(masks, 1)})
        # Agent by agent, so that ties and exploration work as in every other network.
        for turn in range(len(masks)):
            q = q.unflatten(1, (self.actions, -1))
            q = q[torch.arange(q.shape[0]), turns.pick(turn, q.amax(2))]
        return inputs["memory"]
