"""First layers for a user's environment, whose inputs may have any scale."""

import math

import torch
from torch import Tensor, nn

from common.errors import InputError
from common.networks.scaling import Standardize, as_float, compute_dtype
from common.specs import InputSpec, Picture

_SMALLEST_SIDE, _MOST_CHANNELS = 8, 32
_STATE_FEATURES = 64


class _PictureEncoder(nn.Module):
    """Patches, and then convolutions that halve the sides until they are small."""

    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._shape = picture.shape
        *sides, channels = picture.shape
        patch = min(4 if max(sides) >= 48 else 2, *sides)
        layers = [
            nn.Conv2d(channels, 16, patch, stride=patch, padding=patch // 2),
            nn.ReLU(inplace=True),
        ]
        sides, channels = [(side + 2 * (patch // 2)) // patch for side in sides], 16
        while max(sides) > _SMALLEST_SIDE:
            layers += [
                nn.Conv2d(channels, _MOST_CHANNELS, 3, stride=2, padding=1),
                nn.ReLU(inplace=True),
            ]
            sides, channels = [math.ceil(side / 2) for side in sides], _MOST_CHANNELS
        self.layers = nn.Sequential(*layers)
        self.features = channels * math.prod(sides)

    def forward(self, pixels: Tensor) -> Tensor:
        channels_last = pixels.unflatten(1, self._shape).permute(0, 3, 1, 2)
        return self.layers(channels_last).permute(0, 2, 3, 1).flatten(1)


def _from_0_to_1(pixels: Tensor, picture: Picture) -> Tensor:
    """Pictures are large, so this is done in place, and in the precision that comes next."""
    return (
        pixels.to(compute_dtype(pixels), copy=True)
        .sub_(picture.low)
        .mul_(1 / (picture.high - picture.low))
    )


def _features_of(encoder: object, shape: tuple[int, ...]) -> int:
    if not isinstance(encoder, nn.Module):
        raise InputError("network.encoder should return a torch.nn.Module")
    try:
        with torch.no_grad():
            out = encoder.eval()(torch.zeros(2, *shape))
    except Exception as error:
        raise InputError(f"network.encoder fails on inputs {(2, *shape)}: {error}") from error
    if not isinstance(out, Tensor) or out.ndim != 2 or len(out) != 2:
        raise InputError("network.encoder's module should return a tensor [batch, feature]")
    return out.shape[1]


class UserSenses(nn.Module):
    """Rows [..., column] as `Columns` describes them, to features that end with the agent's id."""

    kinds: Tensor
    identities: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        assert spec.columns
        self._columns = columns = spec.columns
        self._widths = [math.prod(picture.shape) for picture in columns.pictures]
        numbers = spec.observation.shape[1] - sum(self._widths) - 1
        self._widths += [numbers, 1]
        self.standardize = Standardize(max(columns.kinds) + 1, numbers)
        # Both are looked up by tag.
        self.register_buffer("kinds", torch.tensor([0, *columns.kinds]), persistent=False)
        self.register_buffer("identities", torch.eye(spec.agents + 1)[:, 1:], persistent=False)
        self.encoder = columns.encoder(columns.shape) if columns.encoder else None
        if columns.encoder:
            added = sum(self._widths[:-1]) - math.prod(columns.shape)
            features = _features_of(self.encoder, columns.shape) + added
        else:
            pictures = [_PictureEncoder(picture) for picture in columns.pictures]
            self.pictures = nn.ModuleList(pictures)
            features = sum(picture.features for picture in pictures) + numbers
        self.features = spec.agents * (features + spec.agents)

    def forward(self, observation: Tensor) -> Tensor:
        *pixels, numbers, tags = observation.flatten(0, -2).split(self._widths, 1)
        tags = tags.squeeze(1).long()
        parts = [
            _from_0_to_1(values, picture)
            for values, picture in zip(pixels, self._columns.pictures, strict=True)
        ]
        parts.append(self.standardize(numbers, self.kinds[tags]))
        if self.encoder is not None:
            scaled, own = torch.cat(parts, 1), math.prod(self._columns.shape)
            parts = [
                self.encoder(scaled[:, :own].unflatten(1, self._columns.shape)),
                scaled[:, own:],
            ]
        else:
            parts[:-1] = [encode(part) for encode, part in zip(self.pictures, parts, strict=False)]
        features = as_float(torch.cat([*parts, nn.functional.embedding(tags, self.identities)], 1))
        return (features * (tags > 0).unsqueeze(1)).unflatten(0, observation.shape[:-1])

    def watch(self, rows: dict[str, Tensor]) -> None:
        *_, numbers, tags = rows["observation"].flatten(0, -2).split(self._widths, 1)
        kinds = torch.arange(len(self.standardize.gain), device=tags.device)
        self.standardize.watch(numbers, (self.kinds[tags.long()] == kinds) & (tags > 0))


class UserState(nn.Module):
    """The whole team's state [..., number] to a row for each agent [..., agent, feature]."""

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.standardize = Standardize(1, spec.state.size)
        self.shared = nn.Linear(spec.state.size, _STATE_FEATURES)
        self.by_agent = nn.Parameter(0.5 * torch.randn(spec.agents, _STATE_FEATURES))
        self.features = spec.agents * _STATE_FEATURES

    def forward(self, state: Tensor) -> Tensor:
        shared = self.shared(self.standardize(state)).unsqueeze(-2)
        return (shared + self.by_agent.to(shared)).relu()

    def watch(self, rows: dict[str, Tensor]) -> None:
        self.standardize.watch(rows["state"])
