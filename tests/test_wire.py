import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from common.wire import DTYPES, PROTOCOL, Message, WireError, decode, encode

any_array = arrays(
    st.sampled_from(sorted(DTYPES)), array_shapes(min_dims=0, min_side=0, max_side=3)
)
junk = st.recursive(
    st.none() | st.integers(-3, 2**63) | st.text(max_size=3) | st.sampled_from(sorted(DTYPES)),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
)


@given(st.dictionaries(st.text(max_size=4), any_array, max_size=3))
def test_round_trip(columns):
    columns = {name: array.T for name, array in columns.items()}
    message = decode([bytes(frame) for frame in encode(Message("kind", "run", {"n": 1}, columns))])
    assert (message.kind, message.run, message.body) == ("kind", "run", {"n": 1})
    assert list(message.arrays) == list(columns)
    for name, array in columns.items():
        np.testing.assert_array_equal(message.arrays[name], array, strict=True)


@pytest.mark.parametrize(
    ("header", "frames", "words"),
    [
        ([1, "", "ping", {}, []], [], "protocol version 1"),
        ([PROTOCOL, "", "x", {}, [["a", "object", [1]]]], [bytes(8)], "dtype"),
        ([PROTOCOL, "", "x", {}, [["a", "uint8", [-1]]]], [bytes(8)], "shape"),
        ([PROTOCOL, "", "x", {}, [["a", "int32", [3]]]], [bytes(8)], "size"),
        ([PROTOCOL, "", "x", {}, [["a", "uint8", [8]]]], [], "malformed"),
        ([PROTOCOL, "", "x", [], []], [], "wrong type"),
    ],
)
def test_a_bad_message_is_refused(header, frames, words):
    with pytest.raises(WireError, match=words):
        decode([msgpack.packb(header), *frames])


@given(junk, junk, junk, st.binary(max_size=8))
def test_junk_is_decoded_faithfully_or_refused(name, dtype, shape, frame):
    with contextlib.suppress(WireError):
        message = decode([msgpack.packb([PROTOCOL, "", "x", {}, [[name, dtype, shape]]]), frame])
        assert message.arrays[name].tobytes() == frame
    with pytest.raises(WireError):
        decode([frame[:4]])
