"""Sizes a run's replay table, rate limiter and requests from its config."""

from typing import NamedTuple

from actors.collection import collecting_worlds, row_specs, window_rows
from actors.tasks.base import Task
from common.config import Config
from common.errors import InputError
from common.networks import build_network
from common.specs import ArraySpec
from common.wire import MAX_MESSAGE_BYTES
from learner.progress import Counters
from replay.plan import TablePlan
from replay.table import chunks_within

REQUESTS_AHEAD = 3
_MOST_BATCHES_IN_A_REQUEST = 4
_REQUEST_BYTES = 16 << 20


class ReplayPlan(NamedTuple):
    table: TablePlan
    request_samples: int  # a whole number of batches


def plan_replay(config: Config, task: Task, memory: ArraySpec, counters: Counters) -> ReplayPlan:
    replay, batch_size = config.replay, config.learning.batch_size
    spec, warm_up = task.observer(1).spec, replay.warm_up
    if config.max_steps:
        warm_up = min(warm_up, max(0, config.max_steps - counters.env_steps) // 4)
    worlds = collecting_worlds(config, task)
    table = TablePlan(
        columns=row_specs(config, spec, memory),
        chunk_steps=config.actor.chunk_steps,
        insert_steps=worlds * config.actor.chunk_steps,
        window=window_rows(config, spec),
        capacity=replay.capacity,
        priority_exponent=replay.priority_exponent,
        samples_per_insert=replay.samples_per_insert,
        warm_up=warm_up,
        slack=0,
        seed=config.seed,
    )
    if batch_size > table.most_samples:
        raise InputError(f"learning.batch_size: one message holds {table.most_samples} samples")
    if worlds * table.chunk_rows * table.row_bytes > MAX_MESSAGE_BYTES:
        raise InputError("an insert would pass 1 GiB: lower actor.worlds or actor.chunk_steps")
    batches = _REQUEST_BYTES // (batch_size * table.window * table.row_bytes)
    request = batch_size * min(max(batches, 1), _MOST_BATCHES_IN_A_REQUEST)
    # Actors are let go while the learner still has an insert's worth of samples to train on.
    slack = replay.samples_per_insert * table.insert_steps
    return ReplayPlan(table.model_copy(update={"slack": slack}), request)


def checked_plan(config: Config, task: Task, counters: Counters, has_own_table: bool) -> ReplayPlan:
    """A server that runs apart checks the plan against a memory of its own."""
    memory = build_network(config, task.observer(1).spec).memory_spec
    plan = plan_replay(config, task, memory, counters)
    if has_own_table:
        chunks_within(plan.table, config.replay.memory)
    return plan
