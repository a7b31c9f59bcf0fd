"""The numbers that a user's environment reports in its infos."""

import numbers
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from actors.envs.base import Flags
from common.specs import Arrays

PREFIX = "info_"
_MOST_KEYS = 64


class InfoLog:
    """An episode's value for a key is the last that each agent reported, averaged over them."""

    def __init__(self, worlds: int) -> None:
        self._latest: list[dict[tuple[Any, Any], Any]] = [{} for _ in range(worlds)]

    def clear(self, world: int) -> None:
        self._latest[world] = {}

    def note(self, world: int, infos: Mapping[Any, Any]) -> None:
        latest = self._latest[world]
        for owner, info in infos.items():
            if isinstance(info, dict):
                for key, value in info.items():
                    latest[owner, key] = value
            else:
                latest[None, owner] = info  # the whole team's

    def measures(self) -> Arrays:
        """NaN where an episode reported none. A true or false that is not reported is false."""
        reported: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for world, latest in enumerate(self._latest):
            for (_, key), value in latest.items():
                if isinstance(value, np.ndarray) and not value.ndim:
                    value = value.item()
                if isinstance(value, numbers.Real | np.bool_):
                    reported[f"{PREFIX}{key}"][world].append(value)
        measures = {}
        for name in sorted(reported)[:_MOST_KEYS]:
            by_world = reported[name]
            is_flag = all(np.array(values).dtype == bool for values in by_world.values())
            means = np.full(len(self._latest), 0.0 if is_flag else np.nan)
            for world, values in by_world.items():
                means[world] = np.mean(values, dtype=float)
            measures[name] = means.view(Flags) if is_flag else means
        return measures
