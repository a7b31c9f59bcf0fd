"""One step of a policy as a torch module of plain tensors: a team's step, or one agent's."""

from typing import Any

import torch
from torch import Tensor, nn

from common.config import Config
from common.networks import build_network
from common.networks.base import Tensors, consistent_argmax
from common.specs import Arrays, ArraySpec, InputSpec, Specs
from pcrl.exporting.fronts import Front, SpreadFront, UserFront


class _GreedyTurns:
    def __init__(self, views: Tensor, masks: Tensor, tolerance: float) -> None:
        is_first = torch.arange(masks.shape[-1]) == 0
        self._masks = masks | (is_first & ~masks.any(-1, keepdim=True))  # as in `Policy`
        self._views, self._tolerance = views, tolerance
        self.actions: list[Tensor] = []
        self.q: list[Tensor] = []

    def look(self, turn: int) -> tuple[Tensor, Tensor]:
        return self._views[:, turn], self._masks[:, turn]

    def pick(self, turn: int, q: Tensor) -> Tensor:
        self.q.append(q)
        self.actions.append(consistent_argmax(q, self._masks[:, turn], self._tolerance))
        return self.actions[-1]


def _along(rows: Tensor, agents: Tensor) -> Tensor:
    """The rows [batch, agent, ...] of the listed agents [batch, k]."""
    index = agents.view(*agents.shape, *[1] * (rows.ndim - 2))
    return rows.gather(1, index.expand(*agents.shape, *rows.shape[2:]))


def _inverse(permutation: Tensor) -> Tensor:
    places = torch.arange(permutation.shape[-1])
    return ((permutation.unsqueeze(-2) == places.unsqueeze(1)) * places).sum(-1)


def _build_front(config: Config, task: Any, spec: InputSpec) -> Front:
    env = config.env
    if env.name == "pettingzoo":
        return UserFront(spec, task.team)
    if env.name == "spread" and not env.has_priors:
        return SpreadFront(spec, env)
    return Front(spec, is_turned=env.name == "spread" and env.layout == "sorted")


class PolicyGraph(nn.Module):
    def __init__(self, config: Config, task: Any, weights: Arrays) -> None:
        super().__init__()
        self._spec = spec = task.observer(1).spec
        self._is_central = config.is_central
        self.network = network = build_network(config, spec, weights)
        self.front = _build_front(config, task, spec)
        each = self.front.each | {"mask": ArraySpec("bool", (spec.actions,))}
        if self._is_central:
            each |= {"alive": ArraySpec("bool")} if spec.columns else {}
            each |= {"order": ArraySpec("int64")} if config.env.order else {}
            each = {
                name: one._replace(shape=(spec.agents, *one.shape)) for name, one in each.items()
            }
        else:
            each |= {"agent": ArraySpec("int64")} if spec.columns or spec.screen else {}
            # An agent's memory is its GRU's state, and then its last action, one-hot.
            self._memory = [
                network.memory_spec.shape[1],
                spec.actions * network.reads_previous_action,
            ]
            each |= (
                {"memory": ArraySpec("float32", (sum(self._memory),))} if any(self._memory) else {}
            )
        self.inputs: Specs = self.front.shared | each
        self.outputs = ["action", "q"] + ["next_memory"] * ("memory" in each)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        given = dict(zip(self.inputs, tensors, strict=True))
        return self._team_step(given) if self._is_central else self._agent_step(given)

    def _team_step(self, given: Tensors) -> tuple[Tensor, ...]:
        order = given.pop("order", None)
        ids = torch.arange(self._spec.agents).expand(given["mask"].shape[:2])
        inputs = self.front({"agent": ids, "alive": ids >= 0} | given)
        inputs["memory"] = ids.float()  # these networks hand it back unread
        if order is None:
            return self._decide(inputs)[:2]
        in_turn = self._decide({name: _along(rows, order) for name, rows in inputs.items()})
        return tuple(_along(rows, _inverse(order)) for rows in in_turn[:2])

    def _agent_step(self, given: Tensors) -> tuple[Tensor, ...]:
        # A screen's first layers give every agent's features at once.
        agents = self._spec.agents if self._spec.screen else 1
        inputs = {
            name: rows.unsqueeze(1).expand(-1, agents, *rows.shape[1:])
            for name, rows in given.items()
        } | {name: given[name] for name in self.front.shared}
        inputs["alive"] = torch.ones_like(inputs["mask"][..., 0])
        inputs = self.front(inputs)
        if "memory" in given:
            inputs["memory"], inputs["previous_action"] = inputs["memory"].split(self._memory, -1)
        else:
            inputs["memory"] = inputs["alive"].float()  # handed back unread
        action, q, state = self._decide(inputs)
        results = [action, q]
        if "memory" in given:
            previous = (action.relu().unsqueeze(-1) == torch.arange(q.shape[-1])).float()
            parts = zip((state, previous), self._memory, strict=True)
            results.append(torch.cat([part for part, size in parts if size], -1))
        if self._spec.screen:
            results = [_along(rows, given["agent"].unsqueeze(1)) for rows in results]
        return tuple(rows.squeeze(1) for rows in results)

    def _decide(self, inputs: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """Actions (-1 where none is legal), values and memory, in the environment's numbering."""
        meanings = inputs.get("true_actions")
        if meanings is not None:
            turned = ["mask"] + ["previous_action"] * self.network.reads_previous_action
            inputs = inputs | {name: inputs[name].gather(-1, meanings) for name in turned}
        masks = inputs["mask"] & inputs["alive"].unsqueeze(-1)
        views = inputs.get("view", masks[..., :0].float())
        turns = _GreedyTurns(views, masks, self.network.tie_tolerance)
        memory = self.network.decide(inputs, turns)
        actions, q = torch.stack(turns.actions, 1), torch.stack(turns.q, 1)
        if meanings is not None:
            actions = meanings.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
            q = q.gather(-1, _inverse(meanings))
        return torch.where(masks.any(-1), actions, -1), q, memory
