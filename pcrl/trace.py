"""An episode's Q values, micro-step by micro-step, as in the paper's Table 1."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from actors.envs.floor import MOVES
from actors.evaluation import evaluation_seeds, play
from actors.policy import Policy
from actors.tasks import Task
from common.networks.base import TeamNetwork
from common.specs import Arrays

Trace = list[dict[str, Any]]


class _Tracer:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.steps: Trace = []

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        actions, rows, q = self._policy.decide(raw, first)
        self.steps.append(
            {
                "order": rows["order"][0].tolist(),
                # A masked move is never trained, so its value means nothing.
                "q": np.where(rows["mask"][0], q[0].numpy().astype(object), None).tolist(),  # type: ignore[call-overload]
                "actions": [MOVES[action] for action in rows["action"][0]],
            }
        )
        return actions


def trace_episode(task: Task, network: TeamNetwork, seed: int) -> Trace:
    tracer = _Tracer(Policy(network, task.observer(1), 1))
    for _ in play(task.environment(1), tracer, evaluation_seeds(1, seed)):
        pass
    return tracer.steps


def print_trace(console: Console, trace: Trace) -> None:
    table = Table("step", "robot", *MOVES, "action", box=box.SIMPLE_HEAD)
    for number, step in enumerate(trace, 1):
        for robot, q, action in zip(step["order"], step["q"], step["actions"], strict=True):
            values = ("-" if value is None else f"{value:.2f}" for value in q)
            table.add_row(str(number), str(robot), *values, action)
    console.print(table)
