"""Sound messages, damaged at random, at each end that takes any. `make fuzz` runs many more."""

import contextlib
import copy
import itertools

import msgpack
import numpy as np
import pytest
import zmq
from helpers import configured, numbered_chunks, numbered_plan
from hypothesis import given
from hypothesis import strategies as st

from actors.actor import Actor
from actors.tasks import build_task
from actors.worker import Worker
from common import wire
from common.errors import InputError
from common.metrics import Metrics, Refusals
from common.transport import Link, Listener, wait
from common.wire import DTYPES, Message, decode, encode
from learner.broadcast import Broadcast
from learner.crew import Validation, Weights
from replay.client import Reader, Writer
from replay.plan import KEYS
from replay.server import ReplayServer
from replay.table import Table

PLAN, CONFIG = numbered_plan(), configured("table-1", actor__worlds=2, network__width=8)
OPEN = Message("open", "run", {"plan": PLAN.model_dump(), "start": "s", "rank": 0})
INSERT = {"writer": "w", "number": 0, "oldest": 0, "tallies": {"episodes": 1, "returns": 0.5}}
PRIORITIES = {"keys": np.arange(4), "priorities": np.ones(4, np.float32)}
TO_REPLAY = [
    OPEN,
    Message("insert", "run", INSERT, numbered_chunks(PLAN)),
    Message("ask", "run", {"writer": "w", "number": -1}),
    Message("sample", "run", {"count": 4}),
    Message("priorities", "run", {"table": "t"}, PRIORITIES),
    Message("close", "run", {"finished": True}),
]
TO_LEARNER = [
    Message("poll", "run", {"start": "s", "version": 0}),
    Message("scores", "run", {"start": "s", "job": 1, "scores": {"return_mean": 1.0}}),
]


def answer(kind, arrays=None, **body):
    return Message(kind, "run", body | {"connection": b"c"}, arrays or {})


def _batch():
    table = Table(PLAN, 1 << 20)
    table.insert(numbered_chunks(PLAN), {})
    return table.sample(4)


TOTALS = {"table": "t", "totals": {"steps": 4, "returns": 0.5}, "debt": 4.0}
FROM_REPLAY = [answer("opened", **TOTALS), answer("batch", _batch(), **TOTALS)]
FROM_REPLAY += [answer("ack", number=0), answer("refused", of="sample", reason="no")]
WEIGHTS = Actor(CONFIG, build_task(CONFIG), 0)._network.weights()
SETUP = answer("setup", start="s", config=CONFIG.model_dump(), replay=[])
FROM_LEARNER = [answer("weights", WEIGHTS, version=1, epsilon=0.1)]
FROM_LEARNER += [answer("validate", WEIGHTS, job=1), answer("current")]

junk = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.sampled_from([2**31 - 1, 10**12, 2**63, 2**64 - 1, -(2**63)])
    | st.floats()
    | st.binary(max_size=2)
    | st.text(max_size=3)
    | st.sampled_from(sorted(DTYPES)),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text(max_size=2) | st.binary(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def places(value):
    """Each (container, key) within a header."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def damaged(draw, messages):
    frames = [bytes(frame) for frame in encode(draw(st.sampled_from(messages)))]
    how = draw(st.sampled_from(["field"] * 4 + ["missing field", "byte", "frame", "none"]))
    if "field" in how:
        header = msgpack.unpackb(frames[0])
        container, key = draw(st.sampled_from(list(places(header))))
        container[key] = draw(junk)
        if how == "missing field":
            del container[key]
        frames[0] = msgpack.packb(header)
    elif how == "byte":
        at = draw(st.integers(0, len(frames[0]) - 1))
        frames[0] = frames[0][:at] + draw(st.binary(max_size=2)) + frames[0][at + 1 :]
    elif how == "frame":
        at = draw(st.integers(0, len(frames) - 1))
        frames[at : at + 1] = draw(st.lists(st.binary(max_size=40), min_size=not at, max_size=2))
    return frames


def some(messages):
    return st.lists(damaged(messages), min_size=1, max_size=8)


@pytest.fixture(scope="module")
def new_address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    return (f"ipc://{folder}/{number % 64}" for number in itertools.count()).__next__


@contextlib.contextmanager
def raw_socket(kind):
    with zmq.Context.instance().socket(kind) as channel:
        channel.linger, channel.rcvtimeo = 0, 30_000
        yield channel


@contextlib.contextmanager
def requests_to(address, make_handler):
    """Yields a function that sends frames, and returns the kinds of their answers."""
    refusals = Refusals()
    listener = Listener(address, refusals)
    with contextlib.closing(listener), raw_socket(zmq.DEALER) as client:
        handle = make_handler(listener)
        client.connect(address)

        def handle_or_mark(peer, message):
            if message.kind == "the mark":
                listener.send(peer, message)
            else:
                handle(peer, message)

        def ask(frames):
            counted, answers = refusals.count, []
            client.send_multipart(encode(frames) if isinstance(frames, Message) else frames)
            client.send_multipart(encode(Message("the mark")))
            while not answers or answers[-1].kind != "the mark":
                if client.poll(0):
                    answers.append(decode(client.recv_multipart()))
                else:
                    wait(listener, seconds=0.001)
                    listener.attend(handle_or_mark)
            assert refusals.count - counted == sum(one.kind == "refused" for one in answers)
            return answers[:-1]

        yield ask


def replay_handler(listener):
    return ReplayServer(listener, 1 << 20, Metrics("replay")).handle


@given(some(TO_REPLAY))
def test_a_replay_server_counts_what_it_refuses_and_serves_on(new_address, messages):
    with requests_to(new_address(), replay_handler) as ask:
        for frames in (OPEN, TO_REPLAY[1], *messages):
            ask(frames)
        # A damaged message that is still sound may have opened another run on this connection.
        ask(Message("close", ask(Message("ping"))[0].run, {"finished": False}))
        assert [one.kind for one in ask(Message("open", "next", OPEN.body))] == ["opened"]
        assert ask(Message("insert", "next", INSERT, numbered_chunks(PLAN, 40)))[0].kind == "ack"
        (batch,) = ask(Message("sample", "next", {"count": 4}))
        assert batch.arrays["number"][:, 0].tolist() == (batch.arrays[KEYS] + 40).tolist()


@given(some(TO_LEARNER))
def test_a_learner_counts_what_it_refuses_and_serves_on(new_address, messages):
    job = Validation(Weights(1, {}, 0.1), 0)

    def learner_handler(listener):
        broadcast = Broadcast(listener, "run", "s", CONFIG, ())
        broadcast.validate(job)
        return broadcast.handle

    with requests_to(new_address(), learner_handler) as ask:
        for frames in messages:
            ask(frames)
        assert ask(Message("poll", body={"start": ""}))[0].kind == "setup"
    assert np.isfinite([float(score) for score in job.scores.values()]).all()


@contextlib.contextmanager
def answers_to(address, link, poll):
    """Yields a function that hands frames to the link, as its listener."""
    with raw_socket(zmq.ROUTER) as server:
        server.bind(address)
        link = link()
        with contextlib.closing(link):
            link.send(Message("ping"))
            peer = server.recv_multipart()[0]

            def tell(frames):
                server.send_multipart(
                    [peer, *(encode(frames) if isinstance(frames, Message) else frames)]
                )
                assert link.socket.poll(30_000)
                poll()

            yield tell


@given(some(FROM_REPLAY), st.booleans())
def test_a_client_of_replay_takes_only_sound_batches(new_address, messages, reads):
    address, clients = new_address(), []

    def dial():
        link = Link(address, Refusals(), "run")
        clients.append(Reader(link, PLAN, 4, 2, "s") if reads else Writer(link))
        return link

    with answers_to(address, dial, lambda: clients[0].poll()) as tell:
        for frames in (FROM_REPLAY[0], *messages, *FROM_REPLAY[:3]):
            tell(frames)
        if reads:
            batches = list(iter(clients[0].take, None))
            assert {batch["number"].shape for batch in batches} == {(4, 2)}
            assert np.isfinite(
                [clients[0].debt, *map(float, clients[0].take_news().values())]
            ).all()
        else:
            assert clients[0].has_room


@contextlib.contextmanager
def actor_at(address):
    metrics, workers = Metrics("actor"), []

    def dial():
        workers.append(Worker(address, metrics, (), None))
        return workers[0]._learner

    def reading(name):
        return {one.name: one.samples[0].value for one in metrics.collect()}.get(
            f"pcrl_actor_{name}"
        )

    with answers_to(address, dial, lambda: workers[0]._learner.attend(workers[0].hear)) as tell:
        yield tell, reading


@given(some([answer("setup", **SETUP.body | {"start": "next"}), *FROM_LEARNER]))
def test_an_actor_goes_on_to_the_next_sound_run(new_address, messages):
    with actor_at(new_address()) as (tell, reading):
        tell(SETUP)
        for frames in messages:
            try:
                tell(frames)
            except InputError:  # a config that is well formed, for a run that cannot be
                assert decode(frames).kind == "setup"
        tell(changed(SETUP, start="the next start"))
        tell(answer("weights", WEIGHTS, version=7, epsilon=0.1))
        tell(changed(SETUP, start="the next start"))  # a repeat changes nothing
        assert reading("weights_version") == 7


def changed(message, **body):
    message = copy.deepcopy(message)
    message.body |= body
    return message


@pytest.mark.parametrize(
    "bad",
    [
        [msgpack.packb([wire.PROTOCOL + 1, "run", "weights", {}, []])],
        [b"\x91" * 1000 + b"\x01"],
        Message("weights", "another run", FROM_LEARNER[0].body, WEIGHTS),
        answer("weights", dict(list(WEIGHTS.items())[1:]), version=1, epsilon=0.1),
        changed(FROM_LEARNER[0], epsilon=float("nan")),
        changed(SETUP, start="next", config={"from_a_newer_release": 1}),
        changed(SETUP, start="next", config={"max_steps": 1, "env": {"map": __file__}}),
        changed(SETUP, start="next", replay=["http://127.0.0.1:1"]),
    ],
)
def test_an_actor_refuses_and_counts(bad, new_address):
    with actor_at(new_address()) as (tell, reading):
        tell(SETUP)
        tell(bad)
        assert (reading("refused_messages"), reading("weight_loads")) == (1, 0)


@pytest.mark.parametrize("message", TO_REPLAY, ids=lambda message: message.kind)
def test_each_field_is_refused_with_a_value_of_any_other_type(message, new_address):
    with requests_to(new_address(), replay_handler) as ask:
        ask(OPEN), ask(TO_REPLAY[1])
        for field, value in itertools.product(
            message.body, [None, True, 1, 1.0, "1", b"1", [], {}]
        ):
            if type(value) is not type(message.body[field]):
                assert [one.kind for one in ask(changed(message, **{field: value}))] == ["refused"]


def test_an_actor_imports_nothing_for_a_learner(new_address, tmp_path, in_own_folder):
    (tmp_path / "trap.py").write_text("open('ran', 'w')")
    config = configured("pettingzoo", env__factory="trap:make").model_dump()
    with actor_at(new_address()) as (tell, _), pytest.raises(InputError, match="--allow trap"):
        tell(changed(SETUP, config=config, allow=["trap"]))
    assert not (tmp_path / "ran").exists()


def test_t3_each_kind_of_bad_insert_is_refused_by_name(new_address, monkeypatch):
    chunks = numbered_chunks(PLAN)
    with requests_to(new_address(), replay_handler) as ask:
        ask(OPEN)
        monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 4000)
        for words, bad in {
            "run id 'old'": Message("insert", "old", INSERT, chunks),
            "column number is int16 (1, 5), and should be int64 (1, 5)": Message(
                "insert", "run", INSERT, chunks | {"number": chunks["number"].astype(np.int16)}
            ),
            "arrays are over the limit": Message(
                "insert", "run", INSERT, numbered_chunks(PLAN, 0, 99)
            ),
            "header is over the limit": Message("ping", "x" * (1 << 20)),
            "tallies must be finite": changed(TO_REPLAY[1], tallies={"episodes": float("inf")}),
            "too many names": changed(TO_REPLAY[1], tallies=dict.fromkeys(map(str, range(99)), 1)),
            "out of range": changed(TO_REPLAY[1], number=10**6),
            "protocol version 1": [msgpack.packb([1, "run", "ping", {}, []])],
        }.items():
            (refusal,) = ask(bad)
            assert words in refusal.body["reason"]
        assert ask(Message("ping"))[0].body["totals"] == {"steps": 0}
