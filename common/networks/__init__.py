"""Networks with their action rules. Axes are always [batch, time, agent, action]."""

import torch

from common.config import Config
from common.errors import InputError
from common.networks.base import TeamNetwork
from common.networks.paper import PaperNetwork
from common.networks.priority import PriorityNetwork
from common.specs import Arrays, InputSpec

NETWORKS = {"priority": PriorityNetwork, "paper": PaperNetwork}


def build_network(config: Config, spec: InputSpec, weights: Arrays | None = None) -> TeamNetwork:
    """Without `weights`, it has those that a run with this seed starts from."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        network = NETWORKS[config.network.kind](spec, config.network)
    if weights is not None:
        shapes = {name: value.shape for name, value in network.state_dict().items()}
        if shapes != {name: value.shape for name, value in weights.items()}:
            raise InputError(f"this {config.network.kind} network was trained on another map size")
        network.load_weights(weights)
    return network
