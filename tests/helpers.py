import json
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import torch
from forked import pcrl
from prometheus_client.parser import text_string_to_metric_families

from actors.actor import Actor
from actors.tasks import build_task
from common.config_files import load_config, overlay
from common.policy_files import load_checkpoint
from learner.crew import SerialCrew, Weights
from learner.progress import Counters, learning_rate
from learner.replay_plan import checked_plan, plan_replay
from learner.trainer import Trainer
from replay.plan import STARTS, TablePlan

UP, LEFT, DOWN, RIGHT = range(4)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

# The paper's Table 1 with exact values: [state][micro-step][action].
TABLE_1 = np.array(
    [
        [[6, 6, 5.5, 5.5], [5.5, 6, 5.5, 5.5]],
        [[4.5, 4.5, 3.5, 4], [4.5, 4.5, 4, 3.5]],
        [[2.5, 3, 2, 2.5], [2, 3, 2.5, 2]],
        [[1, 1.5, 0.5, 0.5], [0.5, 1, 1.5, 0.5]],
    ]
)
TABLE_1_ACTIONS = [["up", "left"], ["up", "up"], ["left", "left"], ["left", "down"]]


class Process(subprocess.Popen):
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    def children(self):
        return [
            int(pid)
            for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        ]


def is_running(pid):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except FileNotFoundError, ProcessLookupError:
        return False
    # A process reads as a zombie while its other threads are still ending.
    return not ("State:\tZ" in status and "Threads:\t1\n" in status)


def succeed(*arguments, cwd=None):
    result = pcrl(*arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


def evaluate(*arguments, cwd=None):
    return json.loads(succeed("eval", *arguments, "--json", cwd=cwd))


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def scrape(port):
    """A process's metrics by name; empty until it serves them."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=5) as response:
            families = text_string_to_metric_families(response.read().decode())
    except OSError:
        return {}
    return {sample.name: sample.value for family in families for sample in family.samples}


def updates(port):
    return scrape(port).get("pcrl_learner_updates_total", 0)


def saved_counters(run):
    return load_checkpoint(run / "latest.safetensors").state["counters"]


def journal(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def configured(preset="fleet-18", **changes):
    """Write dotted keys with two underscores: env__slip=0.3."""
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return overlay(load_config(preset), changes)


def coverage_task(*rows, **changes):
    return build_task(configured(env__map="\n".join(rows) + "\n", **changes))


def spread_task(**changes):
    return build_task(configured("spread", **changes))


def user_task(name, **changes):
    """With its config. A name alone is one of user_envs.py."""
    factory = name if ":" in name else f"user_envs:{name}"
    config = configured("pettingzoo", env__factory=factory, **changes)
    return config, build_task(config, config.factories.values())


def collected(name, **changes):
    """The first chunk of one world of a user's environment, and its tallies."""
    config, task = user_task(name, **{"actor__worlds": 1, "actor__chunk_steps": 8} | changes)
    chunks, tallies = Actor(config, task, key=0).collector.collect()
    return {column: rows[0] for column, rows in chunks.items()}, tallies


def placed(task, positions, landmarks):
    env = started(task)
    env.positions[0], env.landmarks[0] = positions, landmarks
    return env


def tensors(rows):
    return {name: torch.from_numpy(array) for name, array in rows.items()}


def started(task, worlds=1, seed=0):
    env = task.environment(worlds)
    env.reset(np.arange(worlds), np.arange(worlds, dtype=np.uint64) + seed)
    return env


def step(env, *moves):
    return env.step(np.array([moves]), np.array([True]))


def train_in_process(config, task, updates):
    """The real actor, table and trainer, on any task."""
    trainer = Trainer(config, task.observer(1).spec, torch.device("cpu"))
    plan = plan_replay(config, task, trainer.network.memory_spec, Counters())
    plan = plan._replace(request_samples=config.learning.batch_size)
    crew = SerialCrew(Actor(config, task, key=0), plan, config.replay.memory)
    for update in range(updates):
        crew.publish(Weights(update, trainer.network.weights(), config.explore.start))
        while (samples := crew.take_samples()) is None:
            pass
        rate = learning_rate(config, update / updates)
        _, errors = trainer.update(trainer.upload(samples.columns), rate)
        samples.set_priorities(errors.abs().numpy())
    return trainer.network


def config_and_samples(preset, **changes):
    """With its input spec, and 32 real windows."""
    config = configured(preset, replay__warm_up=0, actor__worlds=8, **changes)
    task = build_task(config, ["user_envs"])
    spec = task.observer(1).spec
    plan = checked_plan(config, task, Counters(), has_own_table=False)
    crew = SerialCrew(Actor(config, task, key=0), plan._replace(request_samples=32), 1 << 24)
    while (samples := crew.take_samples()) is None:
        pass
    return config, spec, samples.columns


def trainer_and_batch(preset="table-1", device="cpu", **changes):
    config, spec, samples = config_and_samples(preset, **changes)
    trainer = Trainer(config, spec, torch.device(device))
    return trainer, trainer.upload(samples)


def numbered_plan(**changes):
    """A table of one column, whose rows `numbered_chunks` counts up."""
    values = {
        "columns": {"number": ("int64", ())},
        "chunk_steps": 4,
        "insert_steps": 4,
        "window": 2,
        "capacity": 64,
        "priority_exponent": 1.0,
        "samples_per_insert": 1.0,
        "warm_up": 0,
        "slack": 1e9,
        "seed": 0,
    }
    return TablePlan(**values | changes)


def numbered_chunks(plan, first=0, chunks=1):
    beginnings = first + plan.chunk_steps * np.arange(chunks)
    return {
        "number": beginnings[:, None] + np.arange(plan.chunk_rows),
        STARTS: np.ones((chunks, plan.chunk_steps), bool),
    }
