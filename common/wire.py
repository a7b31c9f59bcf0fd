"""Messages: a msgpack header frame, then one raw frame per array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgpack
import numpy as np

from common.errors import RunError
from common.specs import Arrays, ArraySpec, Specs, dtype_name, specs_of

PROTOCOL = 2
DTYPES = frozenset({"bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"})
MAX_MESSAGE_BYTES = 1 << 30
_MOST_AXES = 16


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
        if type(value) is not kind or (kind is float and not _is_number(value)):
            raise WireError(f"{self.kind:.40} needs the {kind.__name__} field {key}")
        return value

    def read_numbers(self, key: str) -> dict[str, float]:
        numbers = self.read(key, dict)
        if not all(type(name) is str and _is_number(one) for name, one in numbers.items()):
            raise WireError(f"{key} must be finite numbers by name")
        return numbers


def _is_number(value: Any) -> bool:
    # Far from float64's limit, so that no sum of them overflows.
    return type(value) in (int, float) and math.fabs(value) < 1e100


def check_arrays(arrays: Arrays, expected: Specs) -> None:
    if (found := specs_of(arrays)) == expected:
        return
    for name in expected | found:
        if (theirs := found.get(name)) != (ours := expected.get(name)):
            theirs_is, ours_is = (
                f"{one[0]} {one[1]}" if one else "absent" for one in (theirs, ours)
            )
            raise WireError(f"column {name:.80} is {theirs_is}, and should be {ours_is}")


def check_size(frames: Sequence[Any], most_header_bytes: int) -> None:
    """ZeroMQ's own limit holds for each frame alone."""
    if len(frames[0]) > most_header_bytes:
        raise WireError(f"the header is over the limit of {most_header_bytes >> 20} MiB")
    if sum(map(len, frames[1:])) > MAX_MESSAGE_BYTES:
        raise WireError(f"the arrays are over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")


def encode(message: Message) -> list[Any]:
    """Frames that share the arrays' memory: those must not change until they are sent."""
    specs = [(name, dtype_name(one.dtype), one.shape) for name, one in message.arrays.items()]
    header = msgpack.packb([PROTOCOL, message.run, message.kind, message.body, specs])
    return [header, *(np.ascontiguousarray(array).ravel() for array in message.arrays.values())]


def decode(frames: Sequence[Any]) -> Message:
    try:
        protocol, *fields = msgpack.unpackb(frames[0])
        if type(protocol) is not int:
            raise WireError("malformed message: it has no protocol version")
        if protocol != PROTOCOL:
            raise WireError(f"protocol version {protocol}, but ours is {PROTOCOL}")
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
    if type(name) is not str:
        raise WireError("an array's name is not text")
    bad_side = any(type(side) is not int or side < 0 for side in spec.shape)
    if spec.dtype not in DTYPES or bad_side or len(spec.shape) > _MOST_AXES:
        raise WireError(f"{name!r:.40} has a bad dtype or shape")
    if memoryview(frame).nbytes != spec.nbytes:
        raise WireError(f"{name!r:.40} does not match the size of its frame")
    array = np.frombuffer(frame, spec.dtype).reshape(spec.shape)
    # ZeroMQ packs small frames into its read buffer at any offset.
    return array if array.flags.aligned else array.copy()
