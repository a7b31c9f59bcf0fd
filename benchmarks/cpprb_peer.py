"""Prints cpprb's prioritized inserts and samples a second. It runs in a Python of its own."""

import json
import sys

import numpy as np
from cpprb import PrioritizedReplayBuffer
from rates import per_second

if __name__ == "__main__":
    item_bytes, capacity, batch = map(int, sys.argv[1:4])
    columns = {"item": {"shape": item_bytes, "dtype": np.uint8}}
    buffer = PrioritizedReplayBuffer(capacity, columns, alpha=float(sys.argv[4]))
    rng = np.random.default_rng(0)
    items = rng.integers(256, size=(batch, item_bytes), dtype=np.uint8)

    def insert() -> int:
        buffer.add(item=items)
        return batch

    def sample() -> int:
        drawn = buffer.sample(batch)
        buffer.update_priorities(drawn["indexes"], rng.random(batch, np.float32))
        return len(drawn["item"])

    rates = {"insert": per_second(insert, capacity), "sample": per_second(sample, capacity)}
    print(json.dumps(rates))
