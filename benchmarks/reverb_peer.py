"""Reverb's side of replay_speed.py. It runs in an environment of its own, with TensorFlow."""

import json
import sys
import time

import numpy as np
import reverb
import tensorflow as tf


def insert_rate(client: reverb.Client, items: np.ndarray, chunk: int, seconds: float) -> float:
    began, count = time.perf_counter(), 0
    with client.trajectory_writer(num_keep_alive_refs=chunk) as writer:
        while time.perf_counter() - began < seconds:
            for item in items:
                writer.append({"item": item})
                writer.create_item("table", 1.0, {"item": writer.history["item"][-1]})
            writer.flush(block_until_num_items=len(items))
            count += len(items)
        writer.flush()
    return count / (time.perf_counter() - began)


def sample_rate(address: str, batch: int, in_flight: int, seconds: float) -> float:
    dataset = reverb.TrajectoryDataset.from_table_signature(address, "table", in_flight)
    batches = dataset.batch(batch).as_numpy_iterator()
    next(batches)
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        count += len(next(batches).data["item"])
    return count / (time.perf_counter() - began)


def main() -> None:
    item_bytes, capacity, batch = map(int, sys.argv[1:4])
    seconds = float(sys.argv[4])
    table = reverb.Table(
        "table",
        sampler=reverb.selectors.Prioritized(0.6),
        remover=reverb.selectors.Fifo(),
        max_size=capacity,
        rate_limiter=reverb.rate_limiters.MinSize(1),
        signature={"item": tf.TensorSpec([item_bytes], tf.uint8)},
    )
    server = reverb.Server([table])
    address = f"localhost:{server.port}"
    items = np.random.default_rng(0).integers(256, size=(1024, item_bytes), dtype=np.uint8)
    # Each rate is the best of a few settings. Chunks of one go last, as they sample fastest.
    inserts = [insert_rate(reverb.Client(address), items, chunk, seconds) for chunk in (16, 1, 1)]
    samples = [sample_rate(address, batch, batch * ahead, seconds) for ahead in (2, 8)]
    print(json.dumps({"insert": max(inserts), "sample": max(samples)}))
    server.stop()


if __name__ == "__main__":
    main()
