"""The epistemic layer: where each agent believes everyone to be.

A step updates an agent's local state by the report's actions, in this order:

    PREDICT       opens a world for each move that a teammate could have made;
    announcement  makes the world of the conventional move the most plausible, and it alone is kept;
    SENSE         replaces belief by fact for the teammates in view;
    GO            is the agent's own move, whose outcome it observes.

The world that survives the first two is the plan's next step, so the others are never built.
Only `announce` reads the true state, and only at an episode's start.
"""

import numpy as np

from actors.controllers import Controller
from actors.conventions.plan import TRUTH, chain, empty_plan
from actors.envs.spread import LANDMARKS, POSITION, teammate_ids, teammate_offsets
from common.env_config import EnvConfig
from common.specs import Arrays


class Beliefs:
    def __init__(self, convention: Controller, config: EnvConfig, worlds: int) -> None:
        self._convention, self._config = convention, config
        self._worlds, self._ids = np.arange(worlds), np.arange(config.agents)
        self.teammates = teammate_ids(config.agents)
        self.plan = empty_plan(config, worlds)
        self.time = np.zeros(worlds, np.int64)
        self.places = np.zeros((worlds, config.agents, config.agents, 2), np.float32)
        """[world, believer, subject, 2]"""

    def update(self, raw: Arrays, first: np.ndarray) -> None:
        self.time += 1
        if first.any():
            self.announce(first, raw)
        self.predict()
        self.sense(raw["observations"])
        self.go(raw["observations"])

    def announce(self, worlds: np.ndarray, truth: Arrays) -> None:
        """Make the start public in the marked worlds. All agents derive the same plan from it."""
        start = {name: truth[name][worlds] for name in TRUTH}
        for kept, new in zip(self.plan, chain(self._convention, self._config, start), strict=True):
            kept[worlds] = new
        self.time[worlds] = 0

    def predict(self) -> None:
        """Expect the conventional move. A teammate who left the view is back on the plan."""
        self.places[:] = self.planned(self.plan.positions)[:, None]

    def sense(self, observations: np.ndarray) -> None:
        offsets = teammate_offsets(observations)
        world, believer, slot = np.nonzero(np.logical_or(offsets[..., 0], offsets[..., 1]))
        seen_at = observations[world, believer, POSITION:LANDMARKS] + offsets[world, believer, slot]
        self.places[world, believer, self.teammates[believer, slot]] = seen_at

    def go(self, observations: np.ndarray) -> None:
        self.places[:, self._ids, self._ids] = observations[..., POSITION:LANDMARKS]

    def teammate_places(self) -> np.ndarray:
        """[world, believer, teammate, 2]"""
        return self.places[:, self._ids[:, None], self.teammates]

    def planned(self, series: np.ndarray, steps_ahead: int = 0) -> np.ndarray:
        """A series [world, time, ...] of the plan, at each world's time. It rests at its end."""
        return series[self._worlds, np.minimum(self.time + steps_ahead, series.shape[1] - 1)]
