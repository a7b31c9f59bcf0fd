"""Learns the scale of inputs and rewards from the batches, where they are not known beforehand."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from common.config import LearningConfig
from common.networks.base import Tensors
from common.networks.scaling import Standardize
from common.networks.user_senses import UserSenses, UserState
from common.specs import Arrays
from learner.windows import first_rows

_UPDATES_BETWEEN_LOOKS = 16
# Values add up ten rewards or so, and QMIX's mixer learns slowly once they are far below -1.
_USUAL_REWARD = 0.25


class Scales:
    """It changes tensors in place and between updates, so a CUDA graph sees the new values."""

    def __init__(
        self,
        network: nn.Module,
        target: nn.Module,
        config: LearningConfig,
        device: torch.device,
        joined: Callable[[Tensor], Tensor],
    ) -> None:
        """`joined` adds the other learners' rows, so that all learn the same scales."""
        self._joined = joined
        self._senses = [one for one in network.modules() if isinstance(one, UserSenses | UserState)]
        self._buffers = list(zip(network.buffers(), target.buffers(), strict=True))
        self._rewards = None
        if config.normalize_rewards:
            # Not centred: an offset would change whether an episode is better ended or drawn out.
            self._rewards = Standardize(1, 1, centred=False).to(device)
        self._updates = 0

    def watch(self, batch: Tensors) -> None:
        is_due, self._updates = self._updates % _UPDATES_BETWEEN_LOOKS == 0, self._updates + 1
        if is_due and self._rewards:
            self._rewards.watch(self._joined(batch["reward"]).reshape(-1, 1))
        if is_due and self._senses:
            rows = first_rows(
                {name: batch[name] for name in ("observation", "state") if name in batch}
            )
            rows = {name: self._joined(column) for name, column in rows.items()}
            for senses in self._senses:
                senses.watch(rows)
            for buffer, targets in self._buffers:
                targets.copy_(buffer)

    def scaled_reward(self, reward: Tensor) -> Tensor:
        return _USUAL_REWARD * self._rewards(reward) if self._rewards else reward

    def save(self) -> Arrays:
        state = self._rewards.state_dict() if self._rewards else {}
        return {name: value.cpu().numpy().copy() for name, value in state.items()}

    def restore(self, arrays: Arrays) -> None:
        if self._rewards and arrays:
            self._rewards.load_state_dict({name: torch.tensor(one) for name, one in arrays.items()})
