"""The replay server as a real process, with the real clients."""

import time
import uuid
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import eventually, numbered_chunks, numbered_plan, scrape

from common.errors import InputError
from common.metrics import Refusals
from common.transport import Link
from common.wire import Message
from replay.acks import HeldAcks
from replay.client import Reader, Writer
from replay.plan import KEYS


class Cluster:
    def __init__(self, spawn, port):
        self.spawn, self.address, self.metrics_port = spawn, f"tcp://127.0.0.1:{port}", port + 1
        self.clients = []

    def start_server(self):
        self.server = self.spawn(
            "replay",
            "--bind",
            self.address,
            "--memory",
            "1MiB",
            "--metrics-port",
            self.metrics_port,
        )

    def link(self, run="run"):
        return Link(self.address, Refusals(), run)

    def reader(self, plan, run="run", samples=4, ahead=1):
        self.clients.append(Reader(self.link(run), plan, samples, ahead, uuid.uuid4().hex))
        return self.clients[-1]

    def writer(self, run="run"):
        self.clients.append(Writer(self.link(run)))
        return self.clients[-1]

    def until(self, condition):
        def poll():
            for client in self.clients:
                client.poll()
            return condition()

        return eventually(poll)

    def settle(self):
        """Long enough for any answer that the server means to give."""
        end = time.monotonic() + 0.7
        self.until(lambda: time.monotonic() > end)

    def metric(self, name):
        return scrape(self.metrics_port).get(f"pcrl_replay_{name}")


@pytest.fixture
def cluster(spawn, free_port):
    cluster = Cluster(spawn, free_port(2))
    cluster.start_server()
    yield cluster
    for client in cluster.clients:
        client.link.close()


def test_batches_wait_for_the_warm_up_and_acks_for_the_learner(cluster):
    plan = numbered_plan(warm_up=4, slack=0)
    writer, reader = cluster.writer(), cluster.reader(plan)
    cluster.until(lambda: writer.has_room)
    writer.insert(numbered_chunks(plan), {"episodes": 1})
    cluster.until(lambda: writer.acknowledged == 1)
    cluster.settle()
    assert reader.take() is None

    writer.insert(numbered_chunks(plan, 4, chunks=2), {"episodes": 2})
    cluster.until(lambda: cluster.metric("samples_total") == 4)
    cluster.settle()
    assert writer.acknowledged == 1
    batch = reader.take()
    assert batch["number"].tolist() == [[key, key + 1] for key in batch[KEYS]]
    cluster.until(lambda: writer.acknowledged == 2)
    assert reader.take_news() == {"steps": 12, "episodes": 3}


def test_priorities_reach_the_table(cluster):
    plan = numbered_plan(samples_per_insert=1000)
    writer, reader = cluster.writer(), cluster.reader(plan, samples=100)
    cluster.until(lambda: writer.has_room)
    writer.insert(numbered_chunks(plan), {})
    cluster.until(reader.take)
    reader.set_priorities(reader.taken_from, np.arange(4), np.array([0, 0, 1e6, 0], np.float32))
    cluster.until(reader.take)  # asked for before the update
    assert set(cluster.until(reader.take)[KEYS]) == {2}


def test_an_insert_sent_again_after_a_reconnect_counts_once(cluster):
    plan = numbered_plan()
    writer = cluster.writer()
    cluster.reader(plan)
    cluster.until(lambda: writer.has_room)
    writer.insert(numbered_chunks(plan), {})
    eventually(lambda: cluster.metric("inserts_total") == 1)
    writer.link.close()  # with the acknowledgement unread
    writer.link = cluster.link()
    cluster.until(lambda: writer.acknowledged == 1)
    counts = ("inserts_total", "inserted_steps_total", "duplicate_inserts_total")
    assert [cluster.metric(name) for name in counts] == [1, 4, 1]


def test_t4_with_the_learner_paused_new_actors_add_nothing(cluster):
    plan = numbered_plan(slack=0)
    first, _ = cluster.writer(), cluster.reader(plan, ahead=0)
    cluster.until(lambda: first.has_room)
    first.insert(numbered_chunks(plan), {})
    cluster.until(lambda: cluster.metric("inserts_total") == 1)
    later = [cluster.writer() for _ in range(20)]
    cluster.until(lambda: cluster.metric("held_acks") == 1 + 2 * 20)
    assert not any(writer.has_room for writer in later)


def test_a_crowd_of_actors_takes_turns_and_a_dead_one_loses_its_turn(monkeypatch):
    acks, sent, now = HeldAcks(most_awaited=2), [], 0.0
    monkeypatch.setattr("replay.acks.time", SimpleNamespace(monotonic=lambda: now))

    def released(may_insert=True):
        sent.clear()
        acks.release(may_insert, lambda peer, number: sent.append(number) or peer != b"gone")
        return sent

    for number, peer in enumerate([b"a", b"gone", b"b", b"c", b"d", b"e", b"f"]):
        acks.hold("writer", number, peer)
    assert released(may_insert=False) == []
    assert released() == [0, 1, 2]
    assert released() == []
    acks.note_arrival()
    assert released() == [3]
    now = 1.5
    assert released() == [4, 5]


def test_a_restarted_server_is_reopened_and_gets_what_was_in_flight(cluster):
    plan = numbered_plan()
    writer, reader = cluster.writer(), cluster.reader(plan)
    cluster.until(lambda: writer.has_room and reader.is_open)
    cluster.server.kill()
    cluster.server.wait()
    writer.insert(numbered_chunks(plan, 100), {})
    cluster.start_server()
    assert cluster.until(reader.take)["number"].min() >= 100
    cluster.until(lambda: writer.acknowledged == 1)
    assert (reader.tables_lost, reader.take_news()["steps"]) == (1, 4)


def test_a_copy_of_a_run_waits_but_its_restart_does_not(cluster):
    first = cluster.reader(numbered_plan())
    cluster.until(lambda: first.is_open)
    second = cluster.reader(numbered_plan())
    cluster.settle()
    assert first.is_open
    assert not second.is_open
    cluster.clients.remove(first)
    first.link.close()  # as a crash would, with no goodbye
    cluster.until(lambda: second.is_open)


def test_an_ipc_path_that_is_in_use_is_left_alone(spawn, tmp_path):
    (tmp_path / "notes").write_text("precious")
    assert spawn("replay", "--bind", "ipc://notes").wait(60) == 2
    assert (tmp_path / "notes").read_text() == "precious"
    spawn("replay", "--bind", "ipc://live")
    eventually((tmp_path / "live").exists)
    assert spawn("replay", "--bind", "ipc://live").wait(60) == 2


def test_another_run_waits_until_the_first_has_left(cluster):
    first = cluster.reader(numbered_plan())
    cluster.until(lambda: first.is_open)
    second, writer = cluster.reader(numbered_plan(), run="next"), cluster.writer(run="next")
    cluster.settle()
    assert not second.is_open
    assert not writer.has_room
    cluster.clients.remove(first)
    first.close()
    cluster.until(lambda: second.is_open and writer.has_room)


def test_t3_bad_messages_are_refused_and_counted_and_service_goes_on(cluster):
    plan = numbered_plan()
    writer, reader, stranger = cluster.writer(), cluster.reader(plan), cluster.link()
    cluster.until(lambda: writer.has_room)
    body = {"writer": "w", "number": 0, "oldest": 0, "tallies": {}}
    stranger.socket.send(b"\xc1 not msgpack")
    stranger.send(Message("dance"))
    stranger.send(Message("open", body={"columns": 3}))
    stranger.send(Message("insert"))
    stranger.send(Message("insert", body=body, arrays={"other": np.zeros(2)}))
    stranger.send(Message("insert", "old run", body, numbered_chunks(plan)))
    cluster.until(lambda: cluster.metric("refused_messages_total") == 6)
    answers = []
    eventually(lambda: stranger.attend(answers.append) and "run id 'old run'" in str(answers))
    assert "column _starts is absent" in str(answers)
    stranger.close()
    writer.insert(numbered_chunks(plan), {})
    assert cluster.until(reader.take)
    assert cluster.metric("inserted_steps_total") == 4


def test_a_table_beyond_the_budget_is_refused(cluster):
    cluster.reader(numbered_plan(columns={"wide": ("uint8", (1 << 20,))}))
    with pytest.raises(InputError, match="cannot hold one chunk"):
        cluster.until(lambda: False)


def test_a_taken_address_is_one_line(cluster, spawn):
    eventually(lambda: scrape(cluster.metrics_port))
    second = spawn("replay", "--bind", cluster.address)
    assert second.wait(60) == 2
    assert second.output.count("\n") == 1
    assert cluster.address in second.output
