"""The network, its target and its optimizer, and one update of them."""

import copy

import torch
from torch import Tensor

from common.config import Config
from common.errors import InputError
from common.networks import build_network
from common.specs import Arrays, InputSpec
from learner.losses import LOSSES, importance_weights
from learner.optimizer import Adam
from replay.plan import PROBABILITIES


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch sees {torch.cuda.device_count()} CUDA devices")
    return device


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware; emulation would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


class Trainer:
    def __init__(self, config: Config, spec: InputSpec, device: torch.device) -> None:
        self._config = config
        self._device = device
        self._bfloat16 = config.learning.precision == "auto" and _has_bfloat16(device)
        self.network = build_network(config, spec).to(device)
        self._loss = LOSSES[type(self.network)]
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        self._parameters: list[Tensor] = list(self.network.parameters())
        self._target_parameters: list[Tensor] = list(self._target.parameters())
        self._optimizer = Adam(self.network, config.learning.max_gradient_norm)

    def update(self, batch: Arrays, rate: float) -> tuple[Tensor, Tensor]:
        """Returns the loss and each item's TD error, still on the device."""
        learning = self._config.learning
        window = {name: torch.from_numpy(rows).to(self._device) for name, rows in batch.items()}
        exponent = self._config.replay.importance_exponent
        weights = importance_weights(window.pop(PROBABILITIES), exponent)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            result = self._loss(self.network, self._target, window, learning)
        loss = (result.per_item * weights).mean()
        self._optimizer.minimize(loss, rate)
        with torch.no_grad():
            torch._foreach_lerp_(self._target_parameters, self._parameters, learning.tau)
        return loss.detach(), result.td_error.detach()

    def save(self) -> dict[str, Arrays]:
        networks = {"network": self.network.weights(), "target": self._target.weights()}
        return networks | {"optimizer": self._optimizer.save()}

    def restore(self, parts: dict[str, Arrays]) -> None:
        self.network.load_weights(parts["network"])
        self._target.load_weights(parts["target"])
        self._optimizer.restore(parts.get("optimizer", {}))
