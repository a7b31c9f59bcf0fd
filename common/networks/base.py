"""The algorithm seam on the acting side: a network, and the turns in which it picks."""

from typing import Protocol

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.networks.senses import build_senses
from common.specs import Arrays, ArraySpec, InputSpec

Tensors = dict[str, Tensor]


class Turns(Protocol):
    """One step's agents, in priority order. Call `look` for each in turn, and `pick` likewise.

    A look shows the picks that were made before it.
    """

    def look(self, turn: int) -> tuple[Tensor, Tensor]:
        """The agent's view [world, ...] and legal actions [world, action]."""

    def pick(self, turn: int, q: Tensor) -> Tensor:
        """The actions [world] that are taken, given the values [world, action]."""


class TeamNetwork(nn.Module):
    # State carried from one step to the next. It starts each episode at zero, and rows
    # store it as "memory". PCRL recurs within a step only, so it has none.
    memory_spec = ArraySpec("float32", (0,))
    # Whether inputs and rows have each agent's last action one-hot, as "previous_action".
    reads_previous_action = False

    def __init__(self, spec: InputSpec, config: NetworkConfig) -> None:
        super().__init__()
        self.actions = spec.actions
        self.tie_tolerance = config.tie_tolerance
        self.senses = build_senses(spec, config)

    def decide(self, inputs: Tensors, turns: Turns) -> Tensor:
        """Pick every agent's action from `observation`, `alive` and `memory`; return memory."""
        raise NotImplementedError

    def weights(self) -> Arrays:
        """A copy that later updates leave alone."""
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


class ExactLinear(nn.Linear):
    """Stays in float32 under autocast: Q values differ by less than bfloat16 can tell."""

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):
            return super().forward(input)
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def dueling(out: Tensor) -> Tensor:
    """Q from a head whose last output is the state's value, and the others advantages."""
    advantage = out[..., :-1]
    return advantage + (out[..., -1:] - advantage.mean(-1, keepdim=True))


def rows_at(column: Tensor, rows: Tensor) -> Tensor:
    """The rows [batch, k] of a window's column [batch, time, ...], as [batch, k, ...]."""
    starts = torch.arange(len(rows), device=rows.device) * column.shape[1]
    picked = column.flatten(0, 1).index_select(0, (starts.unsqueeze(1) + rows).flatten())
    return picked.unflatten(0, rows.shape)


def previous_actions(action: Tensor, actions: int) -> Tensor:
    """[batch, agent] to one-hot [batch, agent, action], shifted by one agent; zeros first."""
    one_hot = nn.functional.one_hot(action[:, :-1].long(), actions).float()
    return nn.functional.pad(one_hot, (0, 0, 1, 0))


def best_legal(q: Tensor, mask: Tensor) -> Tensor:
    """The maximum over the last axis among legal actions. Every mask allows at least one."""
    return q.masked_fill(~mask, -torch.inf).amax(-1)


def consistent_argmax(q: Tensor, mask: Tensor, tolerance: float) -> Tensor:
    """The first legal action within `tolerance` of the best: learned values never tie exactly."""
    # "Not worse" also holds for values that have overflowed, so the action is always legal.
    good = mask & ~(q < best_legal(q, mask).unsqueeze(-1) - tolerance)
    return good.to(torch.uint8).argmax(-1)  # argmax returns the first of equal values
