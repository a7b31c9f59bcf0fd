"""As a process, it trains one run of an experiment and writes down its findings."""

import json
from functools import partial
from itertools import chain

import numpy as np
import torch

from actors.exploration import Exploration
from common.config import ExploreConfig
from common.files import write_atomically
from common.process import run_command
from learner.devices import choose_device, device_name
from learner.losses import micro_step_gaps
from learner.run_folder import read_metrics
from pcrl.comparing.trial import Trained, train_then
from pcrl.reproducing.findings import FINDINGS_FILE, TABLE_1_MOVES, Findings, settings_of
from pcrl.trace import Trace, trace_episode


class _Dictated(Exploration):
    """Replaces every action in one world with the next of a list."""

    def __init__(self, actions: list[int]) -> None:
        super().__init__(ExploreConfig(start=1), 1, np.random.default_rng(0))
        self._actions = iter(actions)

    def random_legal(self, mask: np.ndarray) -> np.ndarray:
        return np.array([next(self._actions)])


def _gaps(trace: Trace) -> list[float]:
    gaps = micro_step_gaps(torch.tensor([step["q"] for step in trace]).amax(-1))
    return gaps[gaps.isfinite()].tolist()


def _record(trained: Trained) -> None:
    run, config, task, terms, device = trained
    lines = read_metrics(run)
    findings = Findings(
        settings=settings_of(config),
        device=device_name(choose_device(device)),
        episodes=int(lines[-1]["episodes"]),
        curve=[],
        losses=[(int(line["env_steps"]), line["loss"]) for line in lines if "loss" in line],
    )
    is_table_1 = config.env.map == "table-1"
    has_gaps = config.algo == "pcrl" and (is_table_1 or config.env.name == "pong")
    for number, (point, lengths, player) in enumerate(trained.snapshots()):
        findings.curve.append(point)
        if config.env.slip and number in (terms.points // 2, terms.points):
            findings.lengths.append(lengths.tolist())
        if has_gaps:
            trace = trace_episode(task, player(1), terms.eval_seed)
            findings.gaps = _gaps(trace)
            point["gap"] = float(np.median(np.abs(findings.gaps)))
    # From here on, `trace` and `player` are the last network's.
    if is_table_1:
        findings.moves = [step["actions"] for step in trace]
    if is_table_1 and config.env.priority == "position":
        dictated = _Dictated([task.moves.index(move) for move in chain(*TABLE_1_MOVES)])
        findings.table = [step["q"] for step in trace_episode(task, player(1), 0, dictated)]
    write_atomically(run / FINDINGS_FILE, json.dumps(findings.model_dump()).encode())


if __name__ == "__main__":
    run_command("trial", partial(train_then, _record))
