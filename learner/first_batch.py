"""Ends a start whose budget passes before its first batch, and says why."""

import time

from common.errors import InputError, RunError
from learner.crew import Crew
from learner.progress import Counters

# A short run is a whole run, so start-up and a usual warm-up may pass the budget a little.
_GRACE_SECONDS = 10.0


class FirstBatchWatch:
    def __init__(self, crew: Crew, env_steps: int, has_deadline: bool) -> None:
        """Without a deadline, it waits for its peers however long they take."""
        self._crew, self._has_deadline = crew, has_deadline
        self._steps_at_start = env_steps
        self._has_steps = False
        self._since = time.monotonic()

    def has_ended(self, share_of_budget: float, counters: Counters) -> bool:
        """True for a run that was resumed too near its end to warm up again."""
        steps = counters.env_steps - self._steps_at_start
        if steps and not self._has_steps:
            self._has_steps, self._since = True, time.monotonic()
        if share_of_budget < 1 or time.monotonic() - self._since < _GRACE_SECONDS:
            return False
        if steps and not counters.updates:
            raise InputError(f"the budget passed after {steps} steps, short of replay.warm_up")
        if not steps and self._has_deadline and (missing := self._crew.missing_peer()):
            raise RunError(f"the budget passed while waiting for {missing}")
        return bool(steps)
