"""An episode's Q values, micro-step by micro-step, as in the paper's Table 1."""

from typing import TYPE_CHECKING, Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from actors.episodes import evaluation_seeds, play
from actors.exploration import Exploration
from actors.tasks.base import PresentedTask
from common.specs import Arrays

if TYPE_CHECKING:
    from actors.policy import Policy

Trace = list[dict[str, Any]]


class _Tracer:
    def __init__(self, policy: Policy, moves: tuple[str, ...], explore: Exploration | None) -> None:
        self._policy, self._moves, self._explore = policy, moves, explore
        self.steps: Trace = []

    def act(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        actions, rows, q = self._policy.decide(raw, first, self._explore)
        # A masked move is never trained, so its value means nothing.
        values = np.where(rows["mask"][0], q[0].numpy().astype(object), None)  # type: ignore[call-overload]
        if "true_actions" in rows:
            values = np.take_along_axis(values, rows["true_actions"][0].argsort(-1), -1)
        order = rows["order"][0]
        moves = [self._moves[action] for action in actions[0, order]]
        self.steps.append({"order": order.tolist(), "q": values.tolist(), "actions": moves})
        return actions


def trace_episode(
    task: PresentedTask, policy: Policy, seed: int, explore: Exploration | None = None
) -> Trace:
    tracer = _Tracer(policy, task.moves, explore)
    for _ in play(task.environment(1), tracer, evaluation_seeds(1, seed)):
        pass
    return tracer.steps


def print_trace(console: Console, trace: Trace, moves: tuple[str, ...]) -> None:
    table = Table("step", "agent", *moves, "action", box=box.SIMPLE_HEAD)
    for number, step in enumerate(trace, 1):
        for agent, q, action in zip(step["order"], step["q"], step["actions"], strict=True):
            values = ("-" if value is None else f"{value:.2f}" for value in q)
            table.add_row(str(number), str(agent), *values, action)
    console.print(table)
