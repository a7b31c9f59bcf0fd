"""The pong kernel beside PettingZoo on one core, with random actions, 84x84 frames and resets;
and the memory that 200,000 pixel steps take in a replay table."""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
from rates import one_core, per_second, yardstick
from records import RESULTS, Record, measured, median_and_range, resident_bytes, row

from actors.actor import Actor
from actors.envs.pong import Pong, shrunk
from actors.envs.pong_reference import real_pong
from actors.episodes import evaluation_seeds
from actors.observers.pong_views import PackedFrames
from actors.tasks import build_task
from common.config_files import load_config, overlay
from common.env_config import EnvConfig
from common.networks.base import TeamNetwork
from learner.progress import Counters
from learner.replay_plan import plan_replay
from replay.table import Table

WORLDS = (1, 128, 4096)
STORED_STEPS = 200_000


def ours(worlds: int, pixels: bool, packed: bool = False) -> float:
    env, observer = Pong(EnvConfig(name="pong", pixels=pixels), worlds), PackedFrames(2, worlds)
    moves = np.random.default_rng(0).integers(3, size=(64, worlds, 2))
    seeds, everywhere = evaluation_seeds(worlds, 0), np.ones(worlds, bool)
    env.reset(np.arange(worlds), seeds)

    def play() -> int:
        for actions in moves:
            outcome = env.step(actions, everywhere)
            if (ended := np.flatnonzero(outcome.terminated | outcome.truncated)).size:
                env.reset(ended, seeds[ended])
            raw = env.observe()
            if packed:
                observer.observe(raw, everywhere)
        return len(moves) * worlds

    return per_second(play, warm_up=1)


def pettingzoo() -> float:
    """One resize a step, though each paddle is given a screen."""
    env, rng = real_pong(EnvConfig(name="pong", pixels=True)), np.random.default_rng(0)
    env.reset(seed=0)

    def step() -> int:
        if not env.agents:
            env.reset()
        screens, *_ = env.step(dict(zip(env.agents, rng.integers(3, size=2), strict=True)))
        shrunk(screens["paddle_0"])
        return 1

    return per_second(step, warm_up=10)


def side_by_side(worlds: int) -> Record:
    return {
        "PettingZoo": pettingzoo(),
        "frames": ours(worlds, pixels=True),
        "frames as bits": ours(worlds, pixels=True, packed=True),
        "state": ours(worlds, pixels=False),
        "yardstick": yardstick()["steps"],
    }


def replay_memory(preset: str) -> Record:
    """How much the process grows while a table fills with real inserts."""
    config = overlay(load_config(preset), {"replay.capacity": STORED_STEPS})
    task = build_task(config)
    insert = Actor(config, task, key=0).collector.collect()
    before = resident_bytes(os.getpid())
    table = Table(plan_replay(config, task, TeamNetwork.memory_spec, Counters()).table, 2**31)
    while table.stored_steps < STORED_STEPS:
        table.insert(*insert)
    return {"counted": table.stored_bytes, "resident": resident_bytes(os.getpid()) - before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "pong_kernel.jsonl")
    results = parser.parse_args().results
    systems = ("PettingZoo", "frames", "frames as bits", "state")
    row("Worlds", *(f"{name}, steps/s" for name in systems))
    for worlds in WORLDS:
        measure = partial(side_by_side, worlds)
        runs = [measured(results, f"{worlds} worlds: run {run}", measure) for run in range(3)]
        row(worlds, *(median_and_range([run[name] for run in runs], ",.0f") for name in systems))
    row(f"{STORED_STEPS:,} steps", "MB counted", "MB resident")
    for preset in ("pong-pixels", "pong-pixels-paper"):
        record = measured(results, f"replay: {preset}", partial(replay_memory, preset))
        row(preset, *(f"{record[key] / 1e6:.0f}" for key in ("counted", "resident")))


if __name__ == "__main__":
    with one_core():
        main()
