"""The cases of interfaces.py that need a fresh Python. Each imports what it times."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from records import Record, free_address, resident_bytes

SECONDS = 1.0
ITEM_BYTES = 400

figures: Record = {}


@contextlib.contextmanager
def clock(name: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    figures[f"{name}_s"] = time.perf_counter() - began


def per_second(work: Callable[[], int]) -> float:
    import rates  # not before it is needed, since it loads NumPy

    rates.SECONDS = SECONDS
    return rates.per_second(work)


def imports() -> None:
    with clock("import"):
        import pcrl
    with clock("first_use"):
        _ = pcrl.load


def step(kind: str, settings: Record) -> None:
    """The resets between episodes are counted in."""
    with clock("import"):
        envs = import_module("pcrl.envs")

    def one_step() -> int:
        if not env.agents:
            env.reset()
        env.step(dict(zip(env.agents, rng.integers(4, size=len(env.agents)).tolist(), strict=True)))
        return 1

    rng = import_module("numpy.random").default_rng(0)
    with clock("first_step"):
        env = getattr(envs, kind)(**settings)
        env.reset(seed=0)
        one_step()
    figures["step_us"] = 1e6 / per_second(one_step)


def play(kind: str, settings: Record, run: str) -> None:
    """The time of `act` includes the policy's resets, and not the environment's work."""
    with clock("import"):
        from pcrl import load
    with clock("load"):
        policy = load(run)
    env = getattr(import_module("pcrl.envs"), kind)(**settings)
    observations, seconds = env.reset(seed=0)[0], []
    state = env.state()

    def one_step() -> int:
        nonlocal observations, state
        began = time.perf_counter()
        if state is not None:
            policy.reset(state)
        actions = policy.act(observations)
        seconds.append(time.perf_counter() - began)
        observations, state = env.step(actions)[0], None
        if not env.agents:
            observations, state = env.reset()[0], env.state()
        return 1

    one_step()
    figures["first_act_s"] = seconds.pop()
    per_second(one_step)
    figures["act_us"] = 1e6 * sum(seconds) / len(seconds)


def train(preset: str, settings: Record, steps: int) -> None:
    import pcrl

    for name in ("first_call", "second_call"):
        with tempfile.TemporaryDirectory() as run, clock(name):
            pcrl.train(preset, env=settings, max_steps=steps, out=run)


@contextlib.contextmanager
def opened_table(memory: int) -> Iterator[tuple[int, Callable[[], int], Callable[[], int]]]:
    """Yields the steps that it holds, and functions that insert and sample over loopback tcp."""
    import numpy as np
    from replay_speed import CHUNK_STEPS, REQUEST, WORLDS, random_insert, table_plan

    from common.metrics import Refusals
    from common.transport import Link, wait
    from replay.client import Reader, Writer
    from replay.plan import KEYS
    from replay.table import chunks_within

    plan, rng = table_plan(ITEM_BYTES, CHUNK_STEPS, WORLDS * CHUNK_STEPS), np.random.default_rng(0)
    plan = plan.model_copy(update={"capacity": 10**12})  # the memory alone limits the table
    chunks = random_insert(plan, rng)

    def attend(*clients: Any) -> None:
        wait(*(client.link for client in clients))
        for client in clients:
            client.poll()
        if server.poll() is not None:
            raise RuntimeError(f"the replay server ended with status {server.returncode}")

    def insert() -> int:
        before = writer.acknowledged
        while writer.has_room:
            writer.insert(chunks, {})
        attend(writer)
        return (writer.acknowledged - before) * plan.insert_steps

    def sample() -> int:
        while (batch := reader.take()) is None:
            attend(reader)
        reader.set_priorities(reader.taken_from, batch[KEYS], rng.random(REQUEST, np.float32))
        return REQUEST

    address = free_address()
    command = [sys.executable, "-m", "replay", "--bind", address, "--memory", str(memory)]
    with subprocess.Popen(command) as server:
        writer = Writer(Link(address, Refusals(), "benchmark"))
        reader = Reader(Link(address, Refusals(), "benchmark"), plan, REQUEST, 3, "only")
        try:
            with clock("start_and_open"):
                while not reader.is_open:
                    attend(reader)
            with clock("first_batch"):
                while not insert():
                    reader.poll()
                sample()
            yield chunks_within(plan, memory) * CHUNK_STEPS, insert, sample
            figures["server_peak_mb"] = resident_bytes(server.pid, peak=True) / 1e6
        finally:
            writer.link.close()
            reader.close()
            server.terminate()


def answer() -> None:
    with opened_table(1 << 20):
        pass


def table(memory: int) -> None:
    with opened_table(memory) as (room, insert, sample):
        with clock("fill"):
            while room > 0:
                room -= insert()
        figures.update(inserts_rate=per_second(insert), samples_rate=per_second(sample))


if __name__ == "__main__":
    globals()[sys.argv[1]](*json.loads(sys.argv[2]))
    print(json.dumps(figures))
