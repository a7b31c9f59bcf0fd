"""A run's counters, its budget, and the schedules that read them."""

import math
from dataclasses import dataclass

from common.config import Config


@dataclass
class Counters:
    """Over all starts of a run. Checkpoints store them."""

    seconds: float = 0.0
    env_steps: int = 0
    episodes: int = 0
    updates: int = 0
    refused_steps: int = 0
    progress: float = 0.0  # from 0 to 1, and it never falls, even when the budget grows

    def share_of_budget(self, config: Config, unlearned_steps: float = 0) -> float:
        """The most used of the budgets. Steps count once the learner has caught up with them."""
        used = [
            (self.seconds, config.max_seconds),
            (self.env_steps - unlearned_steps, config.max_steps),
            (self.episodes, config.max_episodes),
        ]
        return max(amount / budget for amount, budget in used if budget)


def epsilon(config: Config, counters: Counters) -> float:
    explore = config.explore
    if explore.episode_decay is not None:
        return max(explore.end, explore.start * explore.episode_decay**counters.episodes)
    return explore.start + (explore.end - explore.start) * counters.progress


def learning_rate(config: Config, progress: float) -> float:
    return config.learning.rate * (1 - (1 - config.learning.final_rate_share) * progress)


class Every:
    """Comes due at each `share` of the budget, and at least every `seconds`."""

    def __init__(self, share: float = math.inf, seconds: float = math.inf) -> None:
        self._share, self._seconds = share, seconds
        self._last: tuple[float, float] | None = None

    def is_due(self, share: float, seconds: float) -> bool:
        mark = share // self._share
        if self._last is None:
            self._last = mark, seconds
        if mark > self._last[0] or seconds - self._last[1] >= self._seconds:
            self._last = mark, seconds
            return True
        return False
