"""Trains on environments that others wrote, and times the adapter that steps them."""

import argparse
import contextlib
import json
import math
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from rates import one_core, per_second, yardstick
from records import (
    RESULTS,
    SEEDS,
    Record,
    each,
    measured,
    median_and_range,
    pcrl,
    row,
    timed_training,
)

from actors.adapter.source import Source
from actors.episodes import evaluation_seeds
from common.env_config import EnvConfig
from common.factories import module_of
from pcrl import load

SPREAD = "mpe2.simple_spread_v4:parallel_env"
ENVIRONMENTS = {
    "simple_speaker_listener": "mpe2.simple_speaker_listener_v4:parallel_env",
    "simple_reference": "mpe2.simple_reference_v3:parallel_env",
    "pursuit": "pettingzoo.sisl.pursuit_v6:parallel_env",
    "foraging": "foraging:Foraging",
}
EPISODES, WORLDS, ROUNDS = 200, 32, 5
# EPyMARL's QMIX made 1,010 steps/s where the yardstick made 5,200. It is not on PyPI.
EPYMARL_PER_YARDSTICK = 1010 / 5200


def score(source: object, factory: str, *more: str) -> Record:
    flags = ("--env.factory", factory, "--episodes", EPISODES, "--seed", 1000, "--json")
    return json.loads(pcrl("eval", source, *flags, *more))


def learn(factory: str, algo: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        record, _ = timed_training(run, "pettingzoo", "--env.factory", factory, "--algo", algo)
        return record | score(run, factory)


def standard_errors(trained: Record, random: Record) -> float:
    """Of the difference between the two means."""
    error = math.hypot(trained["return_std"], random["return_std"]) / math.sqrt(EPISODES - 1)
    return (trained["return_mean"] - random["return_mean"]) / error


def throughput(cores: int, seed: int) -> Record:
    """Steps over all of the run's seconds, with its start-up and validations."""
    limit = one_core() if cores == 1 else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as folder, limit:
        before, flags = yardstick()["steps"], ("--max-seconds", 60, "--seed", seed)
        record, lines = timed_training(Path(folder, "run"), "--env.factory", SPREAD, *flags)
        steps = record["env_steps"] / lines[-1]["seconds"]
        return {"steps": steps, "yardstick": (before + yardstick()["steps"]) / 2}


def overhead(factory: str) -> Record:
    """The same random actions and resets, in one environment alone and in the adapter's batch."""
    source = Source(EnvConfig(name="pettingzoo", factory=factory), [str(module_of(factory))])
    env, worlds, rng = source.factory(), source.worlds(WORLDS), np.random.default_rng(0)
    counts, seeds = [menu.size for menu in source.team.menus], evaluation_seeds(WORLDS, 0)
    everywhere = np.ones(WORLDS, bool)
    env.reset(seed=0)
    worlds.reset(np.arange(WORLDS), seeds)

    def alone() -> int:
        for actions in rng.integers(counts, size=(WORLDS, len(counts))).tolist():
            env.step(dict(zip(env.agents, actions, strict=True)))
            if not env.agents:
                env.reset()
        return WORLDS

    def adapted() -> int:
        outcome = worlds.step(rng.integers(counts, size=(WORLDS, len(counts))), everywhere)
        if len(ended := np.flatnonzero(outcome.terminated | outcome.truncated)):
            worlds.reset(ended, rng.integers(1 << 62, size=len(ended), dtype=np.uint64))
        worlds.observe()
        return WORLDS

    with one_core():
        rates = [(per_second(alone), per_second(adapted)) for _ in range(ROUNDS)]
    return {"alone": [rate for rate, _ in rates], "adapted": [rate for _, rate in rates]}


def playing(algo: str) -> Record:
    """One step of the whole team, through pcrl.load and through the export."""
    module = str(module_of(SPREAD))
    with tempfile.TemporaryDirectory() as folder, one_core():
        run, file = Path(folder, "run"), Path(folder, "policy.onnx")
        pcrl("train", "--env.factory", SPREAD, "--algo", algo, "--max-steps", 2000, "--out", run)
        began = time.monotonic()
        pcrl("export", run, "--out", file, "--allow", module)
        record = {"export_seconds": time.monotonic() - began, "bytes": file.stat().st_size}
        torch.set_num_threads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        policy, model = load(run, allow=[module]), onnxruntime.InferenceSession(file, options)
        rows, mask = np.ones((3, 18), np.float32), np.ones((3, 5), bool)
        inputs = {"observation": rows, "mask": mask, "agent": np.arange(3)}
        if algo == "pcrl":
            inputs = {"observation": rows[None], "mask": mask[None], "alive": mask[None, :, 0]}
        observations = {f"agent_{number}": one for number, one in enumerate(rows)}
        record["load"] = per_second(lambda: bool(policy.act(observations)))
        record["onnx"] = per_second(lambda: bool(model.run(None, inputs)))
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS / "adapter.jsonl")
    results = parser.parse_args().results.resolve()
    os.chdir(Path(__file__).parent)  # where foraging.py is

    row("Environment", "Steps/s alone", "Through the adapter", "Cost")
    for name, factory in {"simple_spread": SPREAD, **ENVIRONMENTS}.items():
        rates = measured(results, f"overhead: {name}", partial(overhead, factory))
        costs = [a / b - 1 for a, b in zip(rates["alone"], rates["adapted"], strict=True)]
        medians = (f"{statistics.median(rates[key]):,.0f}" for key in ("alone", "adapted"))
        row(name, *medians, median_and_range(costs, ".1%"))

    row("Cores", "Steps/s in training", "Yardstick", "Times EPyMARL")
    for cores in (2, 1):
        runs = [
            measured(results, f"{cores} cores: seed {seed}", partial(throughput, cores, seed))
            for seed in SEEDS
        ]
        for run in runs:
            run["ratio"] = run["steps"] / (EPYMARL_PER_YARDSTICK * run["yardstick"])
        row(
            cores,
            each(runs, "steps", ",.0f"),
            each(runs, "yardstick", ",.0f"),
            each(runs, "ratio", ".1f"),
        )

    row("Algorithm", "Export, s", "File, kB", "pcrl.load, µs a step", "onnxruntime, µs a step")
    for algo in ("qmix", "pcrl"):
        record = measured(results, f"playing: {algo}", partial(playing, algo))
        micros = (f"{1e6 / record[key]:.0f}" for key in ("load", "onnx"))
        row(algo, f"{record['export_seconds']:.1f}", record["bytes"] // 1000, *micros)

    row("Environment", "Algorithm", "Seconds", "Steps", "Return", "Random", "Standard errors")
    for algo in ("qmix", "pcrl"):
        for name, factory in ENVIRONMENTS.items():
            play = partial(score, "pettingzoo", factory, "--baseline", "random")
            random = measured(results, f"{name}: random", play)
            run = measured(results, f"{name}: {algo}", partial(learn, factory, algo))
            returns = (
                f"{one['return_mean']:.3f} ± {one['return_std']:.3f}" for one in (run, random)
            )
            work = f"{run['command_seconds']:.0f}", f"{run['env_steps']:,}"
            row(name, algo, *work, *returns, f"{standard_errors(run, random):.1f}")


if __name__ == "__main__":
    main()
