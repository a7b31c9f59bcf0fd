"""Messages: a msgpack header frame, then one raw frame per array."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgpack
import numpy as np

from common.errors import RunError
from common.specs import Arrays, ArraySpec

PROTOCOL = 1
DTYPES = frozenset({"bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"})
MAX_MESSAGE_BYTES = 1 << 30


class WireError(RunError):
    """A message that we refuse."""


@dataclass
class Message:
    kind: str
    run: str = ""
    body: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    def read(self, key: str, kind: type) -> Any:
        """A field of the body, checked to be of the given type."""
        value = self.body.get(key)
        if not isinstance(value, kind):
            raise WireError(f"{self.kind} needs the {kind.__name__} field {key}")
        return value


def encode(message: Message) -> list[Any]:
    """Frames that share the arrays' memory: those must not change until they are sent."""
    specs = [(name, array.dtype.name, array.shape) for name, array in message.arrays.items()]
    header = msgpack.packb([PROTOCOL, message.run, message.kind, message.body, specs])
    return [header, *(np.ascontiguousarray(array).ravel() for array in message.arrays.values())]


def decode(frames: Sequence[Any]) -> Message:
    try:
        protocol, *fields = msgpack.unpackb(frames[0])
        if protocol != PROTOCOL:
            raise WireError(f"protocol version {protocol!r:.20}, but ours is {PROTOCOL}")
        run, kind, body, specs = fields
        if not (isinstance(run, str) and isinstance(kind, str) and isinstance(body, dict)):
            raise WireError("a header field has the wrong type")
        arrays = {
            name: _decode_array(name, ArraySpec(dtype, tuple(shape)), frame)
            for (name, dtype, shape), frame in zip(specs, frames[1:], strict=True)
        }
    except (ValueError, TypeError, IndexError) as error:
        raise WireError(f"malformed message: {error}") from None
    return Message(kind, run, body, arrays)


def _decode_array(name: str, spec: ArraySpec, frame: Any) -> np.ndarray:
    if spec.dtype not in DTYPES or any(type(side) is not int or side < 0 for side in spec.shape):
        raise WireError(f"{name!r:.40} has a bad dtype or shape")
    if memoryview(frame).nbytes != spec.nbytes:
        raise WireError(f"{name!r:.40} does not match the size of its frame")
    array = np.frombuffer(frame, spec.dtype).reshape(spec.shape)
    # ZeroMQ packs small frames into its read buffer at any offset.
    return array if array.flags.aligned else array.copy()
