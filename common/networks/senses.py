"""A network's first layers, which turn an observation into `features` floats."""

import torch
from torch import Tensor, nn

from common.config import NetworkConfig
from common.networks.scaling import as_float
from common.networks.user_senses import UserSenses
from common.specs import InputSpec, Screen


class Numbers(nn.Module):
    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.features = spec.observation.size

    def forward(self, observation: Tensor) -> Tensor:
        return as_float(observation)


class Unpack(nn.Module):
    """Bytes [..., n] to their bits [..., 8n] as floats, the highest first, as NumPy packs them."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        bits = (torch.arange(256).unsqueeze(1) >> torch.arange(8).flip(0)) & 1
        self.register_buffer("table", bits.bfloat16(), persistent=False)

    def forward(self, packed: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # ONNX has no complex numbers
            return nn.functional.embedding(packed.long(), self.table.float()).flatten(-2)
        # Taken as one 16-byte number, a row of the table is looked up three times as fast.
        rows = self.table.view(torch.complex128).flatten()
        bits = rows.index_select(0, packed.flatten().int()).view(torch.bfloat16)
        return as_float(bits.view(*packed.shape[:-1], -1))


class Strips(nn.Module):
    """A stack of packed frames [..., frame, byte] to features [..., agent, feature].

    It is a convolution down the screen alone, summed over its height. So what is learned of one
    thing being above another holds at every height, and for every agent.
    """

    neighbourhood: Tensor
    _ROWS, _CHANNELS, _REACH, _FEATURES = 4, 8, 2, 32

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._strips, self._mirrored = screen.height // self._ROWS, screen.mirrored
        self.features = len(screen.mirrored) * self._FEATURES
        self.unpack = Unpack()
        filters = torch.randn(self._CHANNELS, screen.stack * self._ROWS, screen.width)
        self.filters = nn.Parameter(0.03 * filters)
        # A strip reads itself and those within reach, the sum of all above, and of all below.
        numbers = torch.arange(self._strips)
        offsets = (numbers - numbers.unsqueeze(1)).clamp(-self._REACH - 1, self._REACH + 1)
        taps = nn.functional.one_hot(offsets + self._REACH + 1).transpose(1, 2)
        self.register_buffer("neighbourhood", taps.flatten(0, 1).float(), persistent=False)
        self.join = nn.Linear(taps.shape[1] * self._CHANNELS, self._FEATURES, bias=False)
        self.bias_by_height = nn.Parameter(torch.zeros(self._strips, self._FEATURES))

    def forward(self, stack: Tensor) -> Tensor:
        strips = self.unpack(stack.unflatten(-1, (self._strips, -1)).transpose(-2, -3).flatten(-2))
        # Mirroring the filters costs far less than mirroring the frames.
        filters = [self.filters.flip(-1) if flip else self.filters for flip in self._mirrored]
        seen = nn.functional.linear(strips, torch.cat(filters).flatten(1))
        seen = seen.unflatten(-1, (-1, self._CHANNELS)).transpose(-2, -3)  # [agent, strip, channel]
        hidden = self.join((self.neighbourhood @ seen).view(*seen.shape[:-1], -1))
        return (hidden + self.bias_by_height.to(hidden)).relu_().sum(-2)


class Convolutions(nn.Module):
    """The paper's three convolutions over colour frames, in the sizes of the Atari DQN.

    Takes a stack of packed frames [batch, frame, byte], and gives [batch, feature].
    """

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._shape = screen.height, screen.width
        self.unpack = Unpack()
        self.first = nn.Conv2d(3 * screen.stack, 32, 8, stride=4)
        self.second, self.third = nn.Conv2d(32, 64, 4, stride=2), nn.Conv2d(64, 64, 3)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        with torch.no_grad():
            self.features = self(torch.from_numpy(screen.packed.zeros(1, screen.stack))).shape[1]

    def forward(self, stack: Tensor) -> Tensor:
        grey = self.unpack(stack).unflatten(-1, self._shape)
        # A frame's three colours are equal, so one pass with their filters summed is the same.
        filters = self.first.weight.unflatten(1, (-1, 3)).sum(2)
        hidden = nn.functional.conv2d(
            grey.to(memory_format=torch.channels_last), filters, self.first.bias, self.first.stride
        )
        hidden = self.third(self.second(hidden.relu_()).relu_()).relu_()
        return hidden.permute(0, 2, 3, 1).flatten(1)  # as it lies in memory


def build_senses(
    spec: InputSpec, config: NetworkConfig
) -> Numbers | UserSenses | Strips | Convolutions:
    if spec.columns:
        return UserSenses(spec)
    if not spec.screen:
        return Numbers(spec)
    return Convolutions(spec.screen) if config.kind == "paper" else Strips(spec.screen)
