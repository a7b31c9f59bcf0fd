"""A learner of rank above 0. The leader tells it the run, so it needs no run folder."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch

from actors.tasks import build_task
from common.addresses import as_dialled
from common.config import Config
from common.config_files import own_modules
from common.metrics import Metrics
from common.policy_files import flat_parts, nested_parts
from common.process import Stop, deferred_signals, usable_cores
from common.schema import flatten, validate
from common.wire import Message
from learner.devices import choose_device
from learner.group import DistributedGroup, connected, from_leader
from learner.options import TrainOptions
from learner.ranks import Rank
from learner.remote_crew import RemoteSamples, Terms
from learner.replay_plan import ReplayPlan
from learner.rounds import Rounds
from learner.run_folder import RunFolder
from learner.trainer import Trainer
from replay.plan import TablePlan


def brief_followers(folder: RunFolder, terms: Terms, device: torch.device, threads: int) -> None:
    body = {"config": folder.config.model_dump(), "device": device.type, "threads": threads}
    body |= {"start": terms.start, "shards": terms.shards}
    body |= {"table": terms.plan.table.model_dump(), "request": terms.plan.request_samples}
    parts = flat_parts(folder.latest.parts) if folder.latest else {}
    from_leader(Message("train", terms.run, body, parts))


def dismiss_followers(rank: Rank) -> None:
    with connected(rank):
        from_leader(Message("done"))


def follow(
    rank: Rank, source: str | None, options: TrainOptions, changes: Mapping[str, Any]
) -> int:
    """Returns the exit status."""
    with connected(rank):
        brief = from_leader()
        if brief.kind == "done":
            return 0
        config = validate(Config, flatten(brief.body["config"]))
        allow = (*options.allow, *own_modules(config, source, changes))
        with deferred_signals() as stop, Metrics("follower") as metrics:
            _train(rank, brief, config, options.model_copy(update={"allow": allow}), metrics, stop)
    return stop.status


def _train(
    rank: Rank, brief: Message, config: Config, options: TrainOptions, metrics: Metrics, stop: Stop
) -> None:
    told = brief.body
    device = choose_device(told["device"] if options.device == "auto" else options.device, rank)
    torch.set_num_threads(min(told["threads"], max(1, usable_cores() // rank.local_learners)))
    spec = build_task(config, options.allow).observer(1).spec
    group = DistributedGroup(device, options.patience_seconds)
    trainer = Trainer(config, spec, device, group=group)
    if brief.arrays:
        trainer.restore(nested_parts(brief.arrays))
    plan = ReplayPlan(TablePlan.model_validate(told["table"]), told["request"])
    shards = tuple(as_dialled(address, rank.leader_host) for address in told["shards"])
    terms = Terms(brief.run, told["start"], shards, plan)
    updates = 0
    metrics.add("updates_total", "Gradient updates of this start.", lambda: updates)
    with contextlib.closing(RemoteSamples(terms, rank.number, options.keys, metrics)) as samples:
        metrics.serve(options.of_local_rank(rank.local))
        rounds = Rounds(config, trainer, samples)
        while played := rounds.play(stop):
            updates += played.updates
