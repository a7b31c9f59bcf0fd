"""An export's first steps, from what its caller has to what the network reads.

All tensors here are [batch, agent, ...]; in one agent's export that axis has length 1.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from actors.adapter.team import Team
from actors.envs.spread import DYNAMICS, LANDMARKS
from actors.observers import nearest_first
from actors.observers.turning import frame_matrices, true_actions
from common.env_config import EnvConfig
from common.networks.base import Tensors
from common.specs import ArraySpec, InputSpec, Specs


def _lookup(table: Tensor, numbers: Tensor) -> Tensor:
    return table.index_select(0, numbers.flatten()).view(*numbers.shape, *table.shape[1:])


class Front(nn.Module):
    """This one takes the observer's own features."""

    takes = "the features that pcrl's observer makes"

    def __init__(self, spec: InputSpec, is_turned: bool = False) -> None:
        super().__init__()
        self.each: Specs = {}  # the inputs that every agent has
        self.shared: Specs = {}
        if spec.screen:
            self.takes = "the latest frames, packed to bits"
            self.shared["observation"] = ArraySpec(
                "uint8", (spec.history + 1, spec.observation.size)
            )
        elif len(spec.observation.shape) == 1:
            self.shared["observation"] = spec.observation
        else:
            self.each["observation"] = spec.observation._replace(shape=spec.observation.shape[1:])
        if spec.view.size:
            self.each["view"] = spec.view
        if is_turned:
            self.each["true_actions"] = ArraySpec("int64", (spec.actions,))

    def forward(self, inputs: Tensors) -> Tensors:
        return inputs


class UserFront(Front):
    takes = "your environment's observation, flattened"
    sources: Tensor
    own_actions: Tensor

    def __init__(self, spec: InputSpec, team: Team) -> None:
        super().__init__(spec)
        self.each = {"observation": ArraySpec("float32", (team.layout.flat_size,))}
        if priors := spec.observation.shape[1] - team.layout.size - team.actions - 1:
            self.each["priors"] = ArraySpec("float32", (priors,))
        self.register_buffer("sources", torch.from_numpy(team.layout.sources()))
        self.register_buffer("own_actions", torch.from_numpy(team.own_actions))

    def forward(self, inputs: Tensors) -> Tensors:
        agent, alive = inputs["agent"], inputs["alive"].unsqueeze(-1)
        sources, mask = (
            _lookup(self.sources, agent),
            inputs["mask"] & _lookup(self.own_actions, agent),
        )
        own = torch.where(
            alive & (sources >= 0), inputs["observation"].gather(-1, sources.relu()), 0
        )
        priors = [inputs["priors"]] if "priors" in inputs else []
        tags = (agent.unsqueeze(-1) + 1) * alive
        rows = torch.cat([own, mask.float(), *priors, tags.float()], -1)
        return inputs | {"observation": rows, "mask": mask}


def _nearest(distances: Tensor, rows: Tensor, count: int) -> Tensor:
    order = distances.topk(count, largest=False).indices
    return rows.gather(-2, order.unsqueeze(-1).expand(*order.shape, rows.shape[-1]))


class SpreadFront(Front):
    """Spread's observer without priors, as graph operations; its Numba form cannot be exported."""

    takes = "mpe2's observation"
    frames: Tensor
    meanings: Tensor

    def __init__(self, spec: InputSpec, config: EnvConfig) -> None:
        super().__init__(spec)
        self._config = config
        self.each = {"observation": ArraySpec("float32", (6 * config.agents,))}
        listed = nearest_first.listed_size(config.agents)
        matrices = frame_matrices(listed, nearest_first.listed_vectors(config.agents))
        self.register_buffer("frames", torch.from_numpy(matrices.astype(np.float32)))
        meanings = true_actions(DYNAMICS[config.dynamics].thrusts)
        self.register_buffer("meanings", torch.from_numpy(meanings))

    def forward(self, inputs: Tensors) -> Tensors:
        agents, observation = self._config.agents, inputs["observation"]
        sizes = [LANDMARKS, 2 * agents, 2 * agents - 2, 2 * agents - 2]
        own, landmarks, mates, silent = observation.split(sizes, -1)
        landmarks, mates = (
            landmarks.unflatten(-1, (agents, 2)),
            mates.unflatten(-1, (agents - 1, 2)),
        )
        if agents > 1:
            mates = mates * (mates.abs().amax(-1, keepdim=True) <= self._config.fov)
        if self._config.layout == "raw":
            parts = (
                [own, landmarks.flatten(-2), mates.flatten(-2), silent]
                if agents > 1
                else [observation]
            )
            return inputs | {"observation": torch.cat(parts, -1)}
        features = torch.cat([own, *self._listed(landmarks, mates)], -1)
        x, y = features[..., LANDMARKS], features[..., LANDMARKS + 1]
        frame = (x < 0).long() + 2 * (y < 0).long() + 4 * (y.abs() > x.abs()).long()
        turned = (features.unsqueeze(-2) @ _lookup(self.frames, frame)).squeeze(-2)
        return inputs | {"observation": turned, "true_actions": _lookup(self.meanings, frame)}

    def _listed(self, landmarks: Tensor, mates: Tensor) -> list[Tensor]:
        count = min(self._config.agents, nearest_first.MOST_LISTED)
        distance = landmarks.norm(dim=-1, keepdim=True)
        rival, teammates = torch.full_like(distance, nearest_first.FAR), []
        if count > 1:
            apart = mates.norm(dim=-1, keepdim=True)
            seen = apart > 0
            gaps = (landmarks.unsqueeze(-2) - mates.unsqueeze(-3)).norm(dim=-1)
            rival = torch.where(seen.mT, gaps, math.inf).amin(-1, keepdim=True).minimum(rival)
            rows = torch.cat([mates, torch.zeros_like(mates), apart, seen.float()], -1)
            ranks = torch.where(seen, apart, math.inf).squeeze(-1)
            teammates = [_nearest(ranks, rows, count - 1).flatten(-2)]
        rows = torch.cat([landmarks, distance, rival], -1)
        return [_nearest(distance.squeeze(-1), rows, count).flatten(-2), *teammates]
