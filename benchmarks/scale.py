"""What each role costs: one replay server and one learner's socket under many light clients,
which send real messages and compute nothing, and a real actor's and learner's speed."""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import zmq
from rates import per_second, yardstick
from records import RESULTS, Record, free_address, measured, median_and_range, resident_bytes, row

from actors.actor import Actor
from actors.tasks import build_task
from common.config_files import load_config
from common.keys import make_keys
from common.metrics import Refusals
from common.transport import HEARTBEAT_SECONDS, Link, Listener, wait
from common.wire import Message
from learner.broadcast import Broadcast
from learner.crew import Weights
from learner.progress import Counters
from learner.replay_plan import REQUESTS_AHEAD, checked_plan
from learner.trainer import Trainer
from replay.client import Writer
from replay.plan import KEYS, STARTS
from replay.shards import Readers
from replay.table import Table

PRESETS = ("spread", "fleet-18", "pong-pixels")
SECONDS, RUNS = 6.0, 3
CORES = os.sched_getaffinity(0)


class Load:
    """A preset's real plan, insert and weights."""

    def __init__(self, preset: str) -> None:
        self.config = config = load_config(preset)
        task = build_task(config)
        self.plan = checked_plan(config, task, Counters(), has_own_table=True)
        self.actor = Actor(config, task, key=0)
        self.trainer = Trainer(config, task.observer(1).spec, torch.device("cpu"))
        self.chunks = self.actor.collector.collect()[0]
        self.steps = int(self.chunks[STARTS].sum())


def nbytes(arrays: dict[str, np.ndarray]) -> int:
    return sum(array.nbytes for array in arrays.values())


def compute_costs(preset: str) -> Record:
    load = Load(preset)
    table, size = Table(load.plan.table, 1 << 30), load.config.learning.batch_size
    table.insert(load.chunks, {})
    samples = table.sample(size)
    del samples[KEYS]
    batch = load.trainer.upload(samples)

    def update() -> int:
        load.trainer.update(batch, 1e-4)
        return size

    return {
        "actor_steps": per_second(lambda: int(load.actor.collector.collect()[0][STARTS].sum()), 1),
        "learner_samples": per_second(update, 4 * size),
        "samples_per_insert": load.config.replay.samples_per_insert,
        "insert_steps": load.steps,
        "step_bytes": nbytes(load.chunks) / load.steps,
        "sample_bytes": nbytes(samples) / size,
        "weights_bytes": nbytes(load.trainer.network.weights()),
    }


def serve_replay(address: str, keys: Path | None) -> None:
    flags = ["--bind", address, *(["--keys", str(keys)] if keys else [])]
    os.execv(sys.executable, [sys.executable, "-m", "replay", *flags])


def serve_weights(preset: str, address: str, keys: Path | None) -> None:
    load, listener = Load(preset), Listener(address, Refusals(), keys)
    broadcast = Broadcast(listener, "run", "start", load.config, ())
    broadcast.weights = Weights(0, load.trainer.network.weights(), 0.1)
    while True:
        wait(listener)
        broadcast.attend()


@contextlib.contextmanager
def served(serve: Callable[..., None], keyed: bool) -> Iterator[tuple[int, Callable[[], Link]]]:
    """Yields the server's process id, and a function that dials it."""
    address, links = free_address(), []
    with tempfile.TemporaryDirectory() as folder:
        if keys := Path(folder) if keyed else None:
            make_keys(keys)
        os.sched_setaffinity(0, {max(CORES)})
        server = multiprocessing.get_context("spawn").Process(target=serve, args=(address, keys))
        server.start()
        os.sched_setaffinity(0, {min(CORES)})

        def dial() -> Link:
            links.append(Link(address, Refusals(), "run", keys))
            return links[-1]

        try:
            yield server.pid, dial
        finally:
            server.kill()
            for link in links:
                link.close()
            os.sched_setaffinity(0, CORES)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drive(pid: int, clients: int, turns: dict[Link, Callable[[], int]]) -> Record:
    """Gives each client a turn when it has news. A turn returns how much work it saw done."""
    poller, by_socket = zmq.Poller(), {link.socket: turn for link, turn in turns.items()}
    for channel in by_socket:
        poller.register(channel, zmq.POLLIN)

    def a_while() -> Counter:
        done, end = Counter(), time.monotonic() + HEARTBEAT_SECONDS
        due = list(by_socket)  # for their heartbeats
        while time.monotonic() < end:
            done.update({channel: by_socket[channel]() for channel in due})
            due = dict(poller.poll(50))
        return +done

    def until_all_are_served(least_seconds: float) -> Counter:
        done, end = Counter(), time.monotonic() + least_seconds
        while len(done) < clients or time.monotonic() < end:
            done += a_while()
        return done

    until_all_are_served(SECONDS / 2)
    began, cpu = time.monotonic(), cpu_seconds(pid)
    done = until_all_are_served(SECONDS)
    seconds = time.monotonic() - began
    return {
        "per_second": done.total() / seconds,
        "server_cores": (cpu_seconds(pid) - cpu) / seconds,
        "seconds": seconds,
        "server_peak_bytes": resident_bytes(pid, peak=True),
    }


def replay_costs(preset: str, clients: int, keyed: bool) -> Record:
    """Steps a second, each inserted once and sampled as often as the preset says."""
    load = Load(preset)
    priorities = np.random.default_rng(0).random(load.plan.request_samples, np.float32)
    with served(serve_replay, keyed) as (pid, dial):
        readers = Readers([dial()], *load.plan, REQUESTS_AHEAD, "start", 0)

        def read() -> int:
            while samples := readers.take():
                if load.config.replay.priority_exponent:
                    samples.set_priorities(priorities)
            return 0

        def write(writer: Writer) -> int:
            before = writer.acknowledged
            writer.poll()
            while writer.has_room:
                writer.insert(load.chunks, {})
            return (writer.acknowledged - before) * load.steps

        writers = [Writer(dial()) for _ in range(clients)]
        turns = {writer.link: partial(write, writer) for writer in writers}
        return drive(pid, clients, turns | {readers.links[0]: read})


def broadcast_costs(preset: str, clients: int, keyed: bool, pulls: bool) -> Record:
    """Pulls of the weights a second; or without `pulls`, the heartbeats of idle actors."""

    def turn(link: Link) -> int:
        kinds = []
        link.attend(lambda message: kinds.append(message.kind))
        if pulls and {"reconnected", "current"} & set(kinds):
            link.send(Message("poll", body={"start": "start", "version": -1}))
        return kinds.count("weights" if pulls else "pong")

    with served(partial(serve_weights, preset), keyed) as (pid, dial):
        links = [dial() for _ in range(clients)]
        return drive(pid, clients, {link: partial(turn, link) for link in links})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "scale.jsonl")
    results = parser.parse_args().results
    torch.set_num_threads(1)
    zmq.Context.instance().max_sockets = 16384
    print(f"yardstick: {measured(results, 'yardstick', yardstick)['steps']:,.0f} steps/s")
    cases = {f"compute, {preset}": partial(compute_costs, preset) for preset in PRESETS}
    loads = [("spread", 1, True), ("spread", 256, False), ("spread", 1000, True)]
    for load in (*loads, *((preset, 256, True) for preset in PRESETS)):
        cases["replay, {}, {} clients, keys {}".format(*load)] = partial(replay_costs, *load)
    for load in (*((preset, 256, True, True) for preset in PRESETS), ("spread", 1000, True, False)):
        name = "learner, {}, {} clients, keys {}, pulls {}".format(*load)
        cases[name] = partial(broadcast_costs, *load)
    for name, case in cases.items():
        runs = [measured(results, f"{name}: run {run}", case) for run in range(RUNS)]
        figures = {
            key: [run[key] for run in runs] for key in runs[0] if key not in ("name", "hardware")
        }
        row(name, *(f"{key} {median_and_range(all_, ',.2f')}" for key, all_ in figures.items()))


if __name__ == "__main__":
    main()
