"""Networks with their action rules. Axes are always [batch, time, agent, action]."""

import torch

from common.config import Config
from common.errors import InputError
from common.networks.agents import AgentNetwork
from common.networks.base import TeamNetwork
from common.networks.joint import JointNetwork
from common.networks.mixers import build_mixer
from common.networks.paper import PaperNetwork
from common.networks.priority import PriorityNetwork
from common.specs import Arrays, InputSpec


def _new_network(config: Config, spec: InputSpec) -> TeamNetwork:
    if not config.is_central:
        return AgentNetwork(spec, config.network, build_mixer(config, spec))
    if config.algo == "dqn":
        return JointNetwork(spec, config.network)
    kind = PaperNetwork if config.network.kind == "paper" else PriorityNetwork
    return kind(spec, config.network)


def build_network(config: Config, spec: InputSpec, weights: Arrays | None = None) -> TeamNetwork:
    """Without `weights`, it has those that a run with this seed starts from."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        network = _new_network(config, spec)
    if weights is not None:
        load_checked(network, config, weights)
    return network.eval()


def count_parameters(network: TeamNetwork) -> int:
    return sum(weights.numel() for weights in network.parameters())


def load_checked(network: TeamNetwork, config: Config, weights: Arrays) -> None:
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    if shapes != {name: value.shape for name, value in weights.items()}:
        other = "team size or input layout"
        if config.env.name == "coverage":
            other = "map size" if config.algo == "pcrl" else "team or map size"
        elif config.env.name == "pettingzoo":
            other = "team, observation or action space, state or encoder"
        raise InputError(f"this network was trained on another {other}")
    network.load_weights(weights)
