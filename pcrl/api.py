"""A trained run as a policy for a PettingZoo environment."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from actors.envs.spread import landmarks_as_seen, sensed
from actors.evaluation import trained_player
from actors.tasks import build_task
from common.config import Config
from common.errors import InputError
from common.policy_files import load_trained
from common.specs import Arrays


def _is_another_episode(start: Arrays, now: Arrays) -> bool:
    """Landmarks never move, so it is when every agent sees one of them well out of its place."""
    shifts = np.abs(landmarks_as_seen(now["state"]) - landmarks_as_seen(start["state"]))
    return bool((shifts.max((-2, -1)) > 0.1).all())


class TrainedPolicy:
    """Plays one episode at a time, greedily, with the field of view that it was trained with."""

    def __init__(self, config: Config, weights: Arrays, allow: Collection[str]) -> None:
        self.config = config
        self._policy = trained_player(config, build_task(config, allow), weights)(1)
        self._names = [f"agent_{number}" for number in range(config.env.agents)]
        self._start: Arrays | None = None
        self._is_first = True

    def reset(self, state: ArrayLike | None = None) -> None:
        """Begin an episode. `state` is `env.state()`: the public announcement that priors need."""
        if state is None and self.config.env.has_priors:
            raise InputError("this policy has priors, so reset needs env.state()")
        self._start = None if state is None else self._sensed(state, "the state")
        self._is_first = True

    def act(self, observations: Mapping[str, ArrayLike]) -> dict[str, int]:
        """Every agent's action. Call it once for each step."""
        if not observations:
            return {}
        if set(observations) != set(self._names):
            raise InputError(f"this policy needs observations of agent_0 to {self._names[-1]}")
        raw = self._sensed([observations[name] for name in self._names], "the observations")
        start = self._start
        if start is None or _is_another_episode(start, raw):
            if self.config.env.has_priors:
                raise InputError(
                    "this policy has priors: begin each episode with reset(env.state())"
                )
            self._start = start = raw
            self._is_first = True
        # All the truth that the policy gets is the start's.
        known = start | {"observations": raw["observations"]}
        actions = self._policy.act(known, np.array([self._is_first]))
        self._is_first = False
        return dict(zip(self._names, actions[0].tolist(), strict=True))

    def _sensed(self, numbers: object, what: str) -> Arrays:
        agents = len(self._names)
        try:
            state = np.asarray_chkfinite(numbers, np.float32).reshape(1, agents, 6 * agents)
        except (TypeError, ValueError):
            raise InputError(
                f"{what} should be {agents} times {6 * agents} finite numbers"
            ) from None
        return sensed(state.copy(), self.config.env.fov)


def load(
    run: str | os.PathLike[str],
    checkpoint: Literal["latest", "best"] = "latest",
    allow: Collection[str] = (),
) -> TrainedPolicy:
    """Open a run folder. `allow` lists the modules of yours that the run may import."""
    stored = load_trained(Path(run).expanduser(), checkpoint)
    if stored.config.env.name != "spread":
        raise InputError(f"{run} is a {stored.config.env.name} run, and load plays only spread")
    modules = [allow] if isinstance(allow, str) else allow
    return TrainedPolicy(stored.config, stored.parts["network"], modules)
