"""Epistemic priors in a user's environment, whose convention makes the joint plan itself.

It is asked once, at an episode's start. So nothing that an agent cannot sense reaches it later.
"""

from typing import Any

import numpy as np

from common.errors import InputError
from common.specs import Arrays


class UserPlans:
    def __init__(self, convention: Any, worlds: int) -> None:
        self._convention = convention
        self._time = np.zeros(worlds, np.int64)
        self._plans: np.ndarray | None = None  # [world, time, agent, prior]

    def priors(self, raw: Arrays, first: np.ndarray) -> np.ndarray:
        """[world, agent, prior] for the present step. A plan rests at its end."""
        self._time += 1
        if first.any():
            self._time[first] = 0
            self._keep(first, self._announce(raw, first))
        assert self._plans is not None
        return self._plans[np.arange(len(first)), self._time.clip(max=self._plans.shape[1] - 1)]

    def _announce(self, raw: Arrays, worlds: np.ndarray) -> np.ndarray:
        start = {name: array[worlds] for name, array in raw.items()}
        count, agents = start["alive"].shape
        start.setdefault("state", start["observations"].reshape(count, -1))
        plan = np.asarray(self._convention.plan(start), np.float32)
        fits = plan.ndim == 4 and plan.size and plan.shape[::2] == (count, agents)
        if fits and self._plans is not None:
            fits = plan.shape[3] == self._plans.shape[3]
        if not (fits and np.isfinite(plan).all()):
            raise InputError(
                "env.convention: plan should return finite numbers [world, time, agent, prior], "
                "with the same number of priors each time"
            )
        return plan

    def _keep(self, worlds: np.ndarray, plan: np.ndarray) -> None:
        if self._plans is None:
            self._plans = np.zeros((len(worlds), *plan.shape[1:]), np.float32)
        if plan.shape[1] > self._plans.shape[1]:
            self._plans = _lengthened(self._plans, plan.shape[1])
        self._plans[worlds] = _lengthened(plan, self._plans.shape[1])


def _lengthened(plans: np.ndarray, steps: int) -> np.ndarray:
    return plans[:, np.arange(steps).clip(max=plans.shape[1] - 1)]
