"""The network, its target and its optimizer, and one update of them."""

import copy
from functools import partial

import torch
from torch import Tensor

from common.config import Config
from common.networks import build_network, load_checked
from common.networks.base import Tensors
from common.networks.paper import PaperNetwork
from common.specs import Arrays, InputSpec
from learner.devices import GraphedUpdate, PinnedUpload, Update, has_bfloat16, upload
from learner.group import ALONE, Group
from learner.losses import LOSSES, importance_weights, micro_step_gap
from learner.optimizer import Adam
from learner.scales import Scales
from learner.windows import first_rows, with_frame_stacks
from replay.plan import PROBABILITIES


class Trainer:
    def __init__(
        self,
        config: Config,
        spec: InputSpec,
        device: torch.device,
        eager: bool = False,
        group: Group = ALONE,
    ) -> None:
        """With `eager` or other learners, a GPU gets no CUDA graph and no prefetch."""
        self.group = group
        self._config, self._spec, self._device = config, spec, device
        self._bfloat16 = config.learning.precision == "auto" and has_bfloat16(device)
        self.network = build_network(config, spec).to(device)
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        self.network.train()  # a user's encoder may have dropout or batch statistics
        loss = partial(LOSSES[type(self.network)], self.network, self._target)
        self._loss = group.synchronized(self.network, partial(loss, config=config.learning))
        self._scales = Scales(self.network, self._target, config.learning, device, group.joined)
        self._parameters: list[Tensor] = list(self.network.parameters())
        self._target_parameters: list[Tensor] = list(self._target.parameters())
        self._optimizer = Adam(self.network, config.learning.max_gradient_norm, group.gradients)
        self._rate = torch.zeros((), device=device)  # a graph would keep a float's first value
        self._last_batch: Tensors = {}
        # Whether `update` only queues its work, so that the caller can fetch more meanwhile.
        self.runs_ahead = device.type == "cuda" and not eager and group is ALONE
        self._upload = PinnedUpload() if self.runs_ahead else upload
        self._launch: Update = GraphedUpdate(self._update) if self.runs_ahead else self._update

    def upload(self, samples: Arrays) -> Tensors:
        return self._upload(samples, self._device)

    def update(self, batch: Tensors, rate: float) -> tuple[Tensor, ...]:
        """Returns the loss and each item's TD error, still on the device."""
        self._last_batch = batch
        self._rate.fill_(rate)
        self._scales.watch(batch)
        return self._launch(batch)

    def _windows(self, batch: Tensors) -> Tensors:
        window = {name: column for name, column in batch.items() if name != PROBABILITIES}
        return with_frame_stacks(window, self._spec.history) if self._spec.screen else window

    def _update(self, batch: Tensors) -> tuple[Tensor, Tensor]:
        learning, window = self._config.learning, self._windows(batch)
        window["reward"] = self._scales.scaled_reward(window["reward"])
        exponent = self._config.replay.importance_exponent
        weights = importance_weights(batch[PROBABILITIES], exponent, self.group.mean)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            result = self._loss(window)
        loss = (result.per_item * weights).mean()
        self._optimizer.minimize(loss, self._rate)
        with torch.no_grad():
            torch._foreach_lerp_(self._target_parameters, self._parameters, learning.tau)
        return loss.detach(), result.td_error.detach()

    @torch.no_grad()
    def readings(self) -> dict[str, float]:
        """What the network shows of itself on the last batch."""
        if not (isinstance(self.network, PaperNetwork) and self._last_batch):
            return {}
        maxima = self.network.greedy_maxima(first_rows(self._windows(self._last_batch)))
        gap = micro_step_gap(maxima)
        return {"gap": gap.item()} if gap.isfinite() else {}

    def save(self) -> dict[str, Arrays]:
        networks = {"network": self.network.weights(), "target": self._target.weights()}
        return networks | {"optimizer": self._optimizer.save(), "rewards": self._scales.save()}

    def restore(self, parts: dict[str, Arrays]) -> None:
        load_checked(self.network, self._config, parts["network"])
        self._scales.restore(parts.get("rewards", {}))
        self._target.load_weights(parts["target"])
        self._optimizer.restore(parts.get("optimizer", {}))
