"""Brings inputs and rewards to a size near 1."""

import torch
from torch import Tensor, nn

# A rare value is scaled to no more than this, where the deviation alone would make it huge.
_MOST_DEVIATIONS = 4


def compute_dtype(inputs: Tensor) -> torch.dtype:
    device = inputs.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def as_float(inputs: Tensor) -> Tensor:
    """In the precision that the first layer will compute in, to save a second conversion."""
    dtype = compute_dtype(inputs)
    return inputs.to(dtype).mul_(1 / 256) if inputs.dtype == torch.uint8 else inputs.to(dtype)


class Standardize(nn.Module):
    """Scales each feature by all the values that it was shown, for each kind of row apart."""

    count: Tensor
    total: Tensor
    squares: Tensor
    peak: Tensor  # the farthest from the centre
    centre: Tensor
    gain: Tensor

    def __init__(self, kinds: int, features: int, centred: bool = True) -> None:
        super().__init__()
        self._centred = centred
        for name in ("count", "total", "squares", "peak"):
            self.register_buffer(name, torch.zeros(kinds, features, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(kinds, features))
        self.register_buffer("gain", torch.ones(kinds, features))

    def forward(self, values: Tensor, kinds: Tensor | None = None) -> Tensor:
        """`kinds` has one number for each row of values [..., feature]."""
        if kinds is None or len(self.gain) == 1:
            return (values - self.centre[0]) * self.gain[0]
        lookup = nn.functional.embedding
        return (values - lookup(kinds, self.centre)) * lookup(kinds, self.gain)

    @torch.no_grad()
    def watch(self, values: Tensor, membership: Tensor | None = None) -> None:
        """Take in values [row, feature]. `membership` [row, kind] is 1 where a row counts."""
        values = values.double()
        shares = values.new_ones(len(values), 1) if membership is None else membership.double()
        self.count += shares.sum(0).unsqueeze(1)
        self.total += shares.T @ values
        self.squares += shares.T @ values.square()
        centre = self.total / self.count.clamp(min=1) * self._centred
        distances = (values - shares @ centre).abs() * shares.sum(1, keepdim=True)
        kinds = shares.argmax(1, keepdim=True).expand_as(distances)
        self.peak.scatter_reduce_(0, kinds, distances, "amax")
        variance = (self.squares / self.count.clamp(min=1) - centre.square()).clamp(min=0)
        size = variance.sqrt().clamp(self.peak / _MOST_DEVIATIONS, self.peak)
        has_varied = size > 1e-9 * centre.abs() + 1e-30
        self.centre.copy_(centre)
        self.gain.copy_(torch.where(has_varied, 1 / size, 1))
