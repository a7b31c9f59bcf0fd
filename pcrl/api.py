"""A trained run as a policy for a PettingZoo environment."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from actors.evaluation import trained_player
from actors.tasks import build_task
from common.config import Config
from common.errors import InputError
from common.policy_files import load_trained
from common.specs import Arrays
from pcrl.readers import READERS


class TrainedPolicy:
    """Plays one episode at a time, greedily, on the inputs that it was trained with."""

    def __init__(self, config: Config, weights: Arrays, allow: Collection[str]) -> None:
        self.config = config
        self._policy = trained_player(config, build_task(config, allow), weights)(1)
        self._reader = READERS[config.env.name](config.env)

    def reset(self, state: ArrayLike | None = None) -> None:
        """Begin an episode. `state` is `env.state()`: the public announcement that priors need."""
        self._reader.reset(state)

    def act(self, observations: Mapping[str, ArrayLike]) -> dict[str, int]:
        """Every agent's action. Call it once for each step."""
        if not observations:
            return {}
        names = self._reader.names
        if set(observations) != set(names):
            raise InputError(f"this policy needs observations of {names[0]} to {names[-1]}")
        raw, first = self._reader.read([observations[name] for name in names])
        actions = self._policy.act(raw, np.array([first]))
        return dict(zip(names, actions[0].tolist(), strict=True))


def load(
    run: str | os.PathLike[str],
    checkpoint: Literal["latest", "best"] = "latest",
    allow: Collection[str] = (),
) -> TrainedPolicy:
    """Open a run folder. `allow` lists the modules of yours that the run may import."""
    stored = load_trained(Path(run).expanduser(), checkpoint)
    if (name := stored.config.env.name) not in READERS:
        raise InputError(f"{run} is a {name} run, and load plays only {' and '.join(READERS)}")
    modules = [allow] if isinstance(allow, str) else allow
    return TrainedPolicy(stored.config, stored.parts["network"], modules)
