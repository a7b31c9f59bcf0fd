"""Mixers join the agents' values [..., agent] into those [..., k] that a TD error trains."""

from torch import Tensor, nn

from common.config import Config, NetworkConfig
from common.networks.base import ExactLinear
from common.networks.scaling import as_float
from common.networks.user_senses import UserSenses, UserState
from common.specs import InputSpec


class Independent(nn.Module):
    """IQL: every agent's value is trained by itself, on the team's reward."""

    def forward(self, q: Tensor, alive: Tensor, state: Tensor) -> Tensor:
        return q * alive


class Additive(nn.Module):
    """VDN."""

    def forward(self, q: Tensor, alive: Tensor, state: Tensor) -> Tensor:
        return (q * alive).sum(-1, keepdim=True)


def _mix(q: Tensor, first: Tensor, first_bias: Tensor, second: Tensor, bias: Tensor) -> Tensor:
    """Weights count by their size alone, so the team's value never falls as an agent's rises."""
    hidden = nn.functional.elu((q.unsqueeze(-1) * first.abs()).sum(-2) + first_bias)
    return (hidden * second.abs()).sum(-1, keepdim=True) + bias


class Monotonic(nn.Module):
    """QMIX for any team size: one hypernetwork reads each agent's row of the state."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.encoder = nn.Sequential(nn.Linear(features, 2 * width), nn.ReLU())
        self.agent_weights = ExactLinear(2 * width, width)
        self.team_weights = ExactLinear(2 * width, 2 * width + 1)

    def forward(self, q: Tensor, alive: Tensor, state: Tensor) -> Tensor:
        rows = self.encoder(as_float(state)).float()
        share = alive / alive.sum(-1, keepdim=True).clamp(min=1)
        team = self.team_weights((rows * share.unsqueeze(-1)).sum(-2))
        return _mix(q * share, self.agent_weights(rows), *team.split(self.width, -1))


class PublishedMonotonic(nn.Module):
    """QMIX as published: four hypernetworks read the whole state."""

    def __init__(self, agents: int, features: int, width: int) -> None:
        super().__init__()

        def hypernetwork(outputs: int) -> nn.Module:
            hidden = nn.Linear(agents * features, 2 * width)
            return nn.Sequential(hidden, nn.ReLU(), ExactLinear(2 * width, outputs))

        self.first = nn.Sequential(hypernetwork(agents * width), nn.Unflatten(-1, (agents, width)))
        self.first_bias = ExactLinear(agents * features, width)
        self.second, self.bias = hypernetwork(width), hypernetwork(1)

    def forward(self, q: Tensor, alive: Tensor, state: Tensor) -> Tensor:
        state = as_float(state).flatten(-2)
        layers = (self.first, self.first_bias, self.second, self.bias)
        return _mix(q * alive, *(layer(state) for layer in layers))


class Sensing(nn.Module):
    """A mixer with first layers of its own, for a state that is not ready to read."""

    def __init__(self, senses: nn.Module, mixer: nn.Module) -> None:
        super().__init__()
        self.senses, self.mixer = senses, mixer

    def forward(self, q: Tensor, alive: Tensor, state: Tensor) -> Tensor:
        return self.mixer(q, alive, self.senses(state))


def _monotonic(config: NetworkConfig, agents: int, features: int) -> nn.Module:
    if config.kind == "paper":
        return PublishedMonotonic(agents, features // agents, config.mixer_width)
    return Monotonic(features // agents, config.mixer_width)


def build_mixer(config: Config, spec: InputSpec) -> nn.Module:
    if not config.mixes_by_state:
        return Independent() if config.algo == "iql" else Additive()
    if spec.columns:
        senses = UserState(spec) if spec.state.size else UserSenses(spec)
        return Sensing(senses, _monotonic(config.network, spec.agents, senses.features))
    return _monotonic(config.network, spec.agents, spec.state.size or spec.observation.size)
