"""Training and playing from Python."""

import logging
import os
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from actors.controllers import Controller
from actors.evaluation import trained_player
from actors.tasks import build_task
from common.config import Config
from common.errors import InputError
from common.factories import name_of, stop_if_being_imported
from common.flags import take
from common.policy_files import load_trained
from common.process import SIGINT_STATUS, log, logging_to_stderr
from common.schema import flatten, validate
from common.specs import Arrays
from learner.options import TrainOptions
from learner.start import start_run
from pcrl.readers import build_reader

if TYPE_CHECKING:
    from actors.envs.ground import Ground
    from pcrl.driving import FleetDriver

__all__ = ["InputError", "TrainedPolicy", "load", "train"]

StrPath = str | os.PathLike[str]


class TrainedPolicy:
    """Plays one episode at a time, greedily, on the inputs that it was trained with."""

    def __init__(self, run: Path, config: Config, weights: Arrays, allow: Collection[str]) -> None:
        self.run, self.config = run, config
        self.features: Arrays = {}
        """What the observer made of the last step, agent by agent in priority order."""
        self._weights, task = weights, build_task(config, allow)
        self._policy = trained_player(config, task, weights)(1)
        self._reader = build_reader(config.env, task)

    def drive(self, plan: StrPath) -> FleetDriver:
        """For a policy of `floors`: begin to carry out a plan.json, or the one in a folder."""
        from pcrl.driving import FleetDriver

        def controller_for(ground: Ground) -> Controller:
            return trained_player(config, build_task(config, ground=ground), self._weights)(1)

        if (config := self.config).env.name != "floors":
            raise InputError(f"drive needs a policy of floors, and this is of {config.env.name}")
        return FleetDriver(_expanded(plan), controller_for)

    def reset(self, state: ArrayLike | None = None) -> None:
        """Begin an episode. `state` is `env.state()`: the public announcement that priors need."""
        self._reader.reset(state)

    def act(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        agents: Iterable[Any] | None = None,
    ) -> dict[Any, Any]:
        """Every agent's action. Call it once for each step.

        Give `infos` where they hold action masks. Give `env.agents` as `agents` where some leave
        before the others, since the observations still list one that has just left.
        """
        if agents is not None:
            observations = {name: observations[name] for name in agents if name in observations}
        if not observations:
            return {}
        raw, first = self._reader.read(observations, infos)
        actions, rows, _ = self._policy.decide(raw, np.array([first]))
        self.features = {name: array[0] for name, array in rows.items()}
        return self._reader.named(actions[0].tolist())


def _expanded(path: StrPath) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)


def _modules(allow: str | Collection[str]) -> tuple[str, ...]:
    return (allow,) if isinstance(allow, str) else tuple(allow)


def load(
    run: StrPath, checkpoint: Literal["latest", "best"] = "latest", allow: Collection[str] = ()
) -> TrainedPolicy:
    """Open a run folder, or with "floors" the weights that come with pcrl.

    `allow` lists the modules of yours that the run may import.
    """
    path = _expanded(run)
    stored = load_trained(path, checkpoint)
    return TrainedPolicy(path, stored.config, stored.parts["network"], _modules(allow))


def _as_setting(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return name_of(value) if callable(value) else value


def train(
    preset: StrPath | None = None,
    *,
    out: StrPath | None = None,
    algo: Literal["pcrl", "dqn", "qmix", "qmix-ep", "vdn", "iql"] | None = None,
    seed: int | None = None,
    max_seconds: float | None = None,
    max_steps: int | None = None,
    env: Mapping[str, Any] | None = None,
    allow: Collection[str] = (),
    **settings: Any,
) -> TrainedPolicy:
    """Train as `pcrl train` does, on a preset or TOML file, and return the final policy.

    Every flag is a keyword, and every table of the config a dict: `serial=True`,
    `learning={"gamma": 0.99}`. A factory may be the function or class itself.
    An interrupt saves the run, and is then raised.
    """
    stop_if_being_imported()
    started = time.monotonic()
    named = {"algo": algo, "seed": seed, "max_seconds": max_seconds, "max_steps": max_steps}
    named |= {"env": env, "out": out and _expanded(out), "allow": _modules(allow)}  # type: ignore[dict-item]
    given = flatten({key: value for key, value in named.items() if value is not None} | settings)
    changes = {key: _as_setting(value) for key, value in given.items()}
    options = validate(TrainOptions, take(changes, TrainOptions))
    threads = torch.get_num_threads()
    try:
        with logging_to_stderr("pcrl", log.level or logging.INFO), torch.enable_grad():
            ended = start_run(os.fspath(preset) if preset else None, options, changes, started)
    finally:
        torch.set_num_threads(threads)
    if ended.status:
        raise KeyboardInterrupt if ended.status == SIGINT_STATUS else SystemExit(ended.status)
    if ended.path is None:
        raise SystemExit(0)  # after `check`, or as a learner of rank above 0
    return load(ended.path, allow=ended.allow)
