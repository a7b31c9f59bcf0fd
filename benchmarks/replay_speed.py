"""Prioritized inserts and samples over loopback tcp, with server and client on one core.
peers.py takes the rates in process from here too."""

import argparse
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from peer_scripts import run_peer
from rates import SECONDS, one_core, per_second, yardstick
from records import RESULTS, Record, free_address, measured, row

from common.metrics import Refusals
from common.specs import Arrays
from common.transport import Link, wait
from replay.client import Reader, Writer
from replay.plan import KEYS, STARTS, TablePlan
from replay.table import Table

ITEM_BYTES = (400, 6000)
CAPACITY, BATCH, PRIORITY_EXPONENT = 100_000, 256, 0.6
# As in training: an insert of 1,024 steps, and four batches in a request.
WORLDS, CHUNK_STEPS, REQUEST = 128, 8, 4 * BATCH


def table_plan(item_bytes: int, chunk_steps: int, insert_steps: int) -> TablePlan:
    return TablePlan.model_validate(
        {
            "columns": {"item": ("uint8", (item_bytes,))},
            "chunk_steps": chunk_steps,
            "insert_steps": insert_steps,
            "window": 1,
            "capacity": CAPACITY,
            "priority_exponent": PRIORITY_EXPONENT,
            # Neither side is ever held up.
            "samples_per_insert": 1e6,
            "warm_up": 0,
            "slack": 1e30,
            "seed": 0,
        }
    )


def random_insert(plan: TablePlan, rng: np.random.Generator) -> Arrays:
    specs = plan.insert_specs(plan.insert_steps // plan.chunk_steps)
    items = rng.integers(256, size=specs["item"].shape, dtype=np.uint8)
    return {"item": items, STARTS: np.ones(specs[STARTS].shape, bool)}


def in_process(item_bytes: int) -> Record:
    """On cpprb's terms: items stored singly, and one batch a call."""
    plan, rng = table_plan(item_bytes, 1, BATCH), np.random.default_rng(0)
    table, chunks = Table(plan, budget=2**40), random_insert(plan, rng)  # the capacity decides

    def insert() -> int:
        table.insert(chunks, {})
        return BATCH

    def sample() -> int:
        batch = table.sample(BATCH)
        table.set_priorities(batch[KEYS], rng.random(BATCH, np.float32))
        return len(batch["item"])

    return {"insert": per_second(insert, CAPACITY), "sample": per_second(sample, CAPACITY)}


def ours(item_bytes: int) -> Record:
    address = free_address()
    plan = table_plan(item_bytes, CHUNK_STEPS, WORLDS * CHUNK_STEPS)
    rng = np.random.default_rng(0)
    chunks = random_insert(plan, rng)
    writer = Writer(Link(address, Refusals(), "benchmark"))
    reader = Reader(Link(address, Refusals(), "benchmark"), plan, REQUEST, ahead=3, start="only")

    def insert() -> int:
        before = writer.acknowledged
        while writer.has_room:
            writer.insert(chunks, {})
        wait(writer.link)
        writer.poll()
        return (writer.acknowledged - before) * WORLDS * CHUNK_STEPS

    def sample() -> int:
        while (batch := reader.take()) is None:
            wait(reader.link)
            reader.poll()
        reader.set_priorities(reader.taken_from, batch[KEYS], rng.random(REQUEST, np.float32))
        return len(batch["item"])

    with subprocess.Popen([sys.executable, "-m", "replay", "--bind", address]) as server:
        try:
            while not (reader.is_open and writer.has_room):
                wait(reader.link, writer.link)
                reader.poll()
                writer.poll()
            return {"insert": per_second(insert, CAPACITY), "sample": per_second(sample, CAPACITY)}
        finally:
            writer.link.close()
            reader.close()
            server.terminate()


def reverb(python: str, item_bytes: int) -> Record:
    return run_peer(python, "reverb_peer.py", item_bytes, CAPACITY, BATCH, SECONDS)


def cpprb(python: str, item_bytes: int) -> Record:
    return run_peer(python, "cpprb_peer.py", item_bytes, CAPACITY, BATCH, PRIORITY_EXPONENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reverb-python", help="a Python that has dm-reverb[tensorflow]==0.14.0")
    parser.add_argument("--results", type=Path, default=RESULTS / "replay_speed.jsonl")
    options = parser.parse_args()
    systems = {"pcrl": ours}
    if options.reverb_python:
        systems["Reverb"] = partial(reverb, options.reverb_python)
    print(f"yardstick: {measured(options.results, 'yardstick', yardstick)['steps']:,.0f} steps/s")
    row("Item", "System", "Inserts/s", "Samples/s")
    for size in ITEM_BYTES:
        for name, measure in systems.items():
            runs = [
                measured(options.results, f"{name}, {size} B: run {run}", partial(measure, size))
                for run in range(3)
            ]
            cells = [f"{size} B", name]
            for kind in ("insert", "sample"):
                rates = [run[kind] / 1000 for run in runs]
                cells.append(
                    f"{statistics.median(rates):,.0f}k ({min(rates):,.0f} to {max(rates):,.0f})"
                )
            row(*cells)


if __name__ == "__main__":
    with one_core():
        main()
