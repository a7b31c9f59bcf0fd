"""Plays a batch of worlds without end, and cuts their steps into overlapping chunks."""

from collections import Counter
from typing import cast

import numpy as np

from actors.exploration import Exploration
from actors.observers.base import StateObserver
from actors.policy import Policy
from actors.tasks.base import Task
from common import health
from common.config import Config
from common.errors import InputError
from common.networks.base import TeamNetwork
from common.seeds import Purpose, episode_seeds
from common.specs import Arrays, ArraySpec, InputSpec, Specs
from replay.plan import STARTS

_MOST_REFUSALS_IN_A_ROW = 200


def row_specs(config: Config, spec: InputSpec, memory: ArraySpec) -> Specs:
    """One world's step: what was seen, what was chosen, and the reward and discount after it."""
    optional = {}
    if spec.state.size and config.mixes_by_state:
        optional["state"] = spec.state
    if config.network.previous_action:
        optional["previous_action"] = ArraySpec("bool", (spec.agents, spec.actions))
    return optional | {
        "observation": spec.observation,
        "view": ArraySpec(spec.view.dtype, (spec.agents, *spec.view.shape)),
        "mask": ArraySpec("bool", (spec.agents, spec.actions)),
        "order": ArraySpec("int16", (spec.agents,)),
        "alive": ArraySpec("bool", (spec.agents,)),
        "action": ArraySpec("int16", (spec.agents,)),
        "memory": memory,
        "first": ArraySpec("bool"),
        "reward": ArraySpec("float32"),
        "discount": ArraySpec("uint8"),  # 0 where the step ended the episode for good, else 1
    }


def _leading_rows(config: Config, spec: InputSpec) -> int:
    """The rows of a window before the first that is trained."""
    return spec.history + config.learning.burn_in


def window_rows(config: Config, spec: InputSpec) -> int:
    return _leading_rows(config, spec) + config.sequence + config.learning.n_step


def collecting_worlds(config: Config, task: Task) -> int:
    return min(config.actor.worlds, task.most_worlds)


class Collector:
    """After its episode ends, a world spends one row on the last observation, then resets."""

    def __init__(
        self, config: Config, task: Task, network: TeamNetwork, rng: np.random.Generator
    ) -> None:
        worlds = collecting_worlds(config, task)
        self._observer = observer = task.observer(worlds)
        self.exploration = Exploration(config.explore, worlds, rng)
        self._env = task.environment(worlds)
        self._policy = Policy(network, observer, worlds)
        self._rng = rng
        self._learning = config.learning
        self._specs = row_specs(config, observer.spec, network.memory_spec)
        self._chunk_steps = config.actor.chunk_steps
        self._chunk_rows = self._chunk_steps + window_rows(config, observer.spec) - 1
        self._leading_rows = _leading_rows(config, observer.spec)
        self._rows: list[Arrays] = []
        self._first, self._ended = np.ones(worlds, bool), np.zeros(worlds, bool)
        self._refused, self._refusals_in_a_row = np.zeros(worlds, bool), 0
        self._returns = np.zeros(worlds)
        self._tallies: Counter[str] = Counter()
        self.env_steps = 0
        self._reset(np.arange(worlds))

    def collect(self) -> tuple[Arrays, Counter[str]]:
        """A chunk [world, row, ...] of each world, and tallies of the episodes that ended."""
        while len(self._rows) < self._chunk_rows:
            self._rows.append(self._step())
            health.beat()
        chunks = {
            name: np.stack([row[name] for row in self._rows], axis=1, dtype=spec.dtype)
            for name, spec in self._specs.items()
        }
        # A window counts if its first trained row holds a step.
        chunks[STARTS] = ~chunks["first"][:, self._leading_rows + 1 :][:, : self._chunk_steps]
        self.env_steps += int(chunks[STARTS].sum())
        del self._rows[: self._chunk_steps]
        tallies, self._tallies = self._tallies, Counter()
        return chunks, tallies

    def _reset(self, worlds: np.ndarray) -> None:
        self._env.reset(worlds, episode_seeds(Purpose.TRAINING, self._rng, len(worlds)))
        self._returns[worlds] = 0

    def _step(self) -> Arrays:
        raw = self._env.observe()
        decision = self._policy.decide(raw, self._first, self.exploration)
        if "progress" in decision.rows and self._rows and self._learning.reward == "shaped":
            self._rows[-1]["reward"] += decision.rows["progress"] * self._learning.reward_scale
        if "state" in self._specs:
            decision.rows["state"] = cast(StateObserver, self._observer).state(raw)
        outcome = self._env.step(decision.actions, ~self._ended)
        learning, ended = self._learning, outcome.terminated | outcome.truncated
        reward = outcome.shaped_reward if learning.reward == "shaped" else outcome.reward
        row = decision.rows | {
            # A refused step's row reads as an episode's last observation, which holds no step.
            "first": self._first | self._refused,
            "reward": (reward + learning.reward_offset) * learning.reward_scale,
            "discount": ~(outcome.terminated if learning.bootstrap_time_limit else ended),
        }
        if outcome.refused is not None:
            self._count_refusals(outcome.refused)
            row["reward"][outcome.refused] = 0
        if self._ended.any():
            self._reset(np.flatnonzero(self._ended))
        self._first, self._ended = self._ended, ended
        self._returns += outcome.reward
        self._tallies.update(
            {"episodes": int(self._ended.sum()), "returns": float(self._returns[self._ended].sum())}
        )
        return row

    def _count_refusals(self, refused: np.ndarray) -> None:
        self._refused, count = refused, int(refused.sum())
        self._tallies["refused_steps"] += count
        any_accepted = (~refused & ~self._ended).any()
        self._refusals_in_a_row = 0 if any_accepted else self._refusals_in_a_row + bool(count)
        if self._refusals_in_a_row == _MOST_REFUSALS_IN_A_ROW:
            raise InputError(
                f"in every world, {_MOST_REFUSALS_IN_A_ROW} steps in a row had a reward or an "
                "observation that is not finite"
            )
