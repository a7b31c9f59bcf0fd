"""Throughput, and the yardstick that compares one machine with another."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

SECONDS = 3.0


def per_second(work: Callable[[], int], warm_up: int = 0) -> float:
    while warm_up > 0:
        warm_up -= work()
    began, count = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < SECONDS:
        count += work()
    return count / seconds


def yardstick() -> dict[str, float]:
    """mpe2's simple_spread with random actions."""
    from mpe2 import simple_spread_v4

    env, rng = simple_spread_v4.parallel_env(), np.random.default_rng(0)
    env.reset(seed=0)

    def step() -> int:
        if not env.agents:
            env.reset()
        env.step(dict(zip(env.agents, rng.integers(5, size=3), strict=True)))
        return 1

    return {"steps": per_second(step)}


@contextmanager
def one_core() -> Iterator[None]:
    """For this process, and the children that it starts meanwhile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
