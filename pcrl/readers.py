"""Turns a real environment's observations into raw arrays, for one world."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from actors.adapter.source import Source
from actors.adapter.team import TeamRows
from actors.envs import pong
from actors.envs.coverage_planes import raw_of, robot_names
from actors.envs.floor import Floor
from actors.envs.pong_screen import ScreenReader
from actors.envs.spread import agent_names, landmarks_as_seen, sensed
from common.env_config import EnvConfig
from common.errors import InputError
from common.specs import Arrays


class Reader(Protocol):
    def reset(self, state: ArrayLike | None) -> None: ...

    def read(self, observations: Mapping, infos: Mapping | None) -> tuple[Arrays, bool]:
        """The raw arrays, and whether an episode has just begun."""

    def named(self, actions: list[int]) -> dict[Any, Any]:
        """What the environment takes, from the actions by agent id."""


class _WholeTeam:
    """All agents act at every step. A new episode is noticed even without a reset."""

    names: list[str]

    def _read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        raise NotImplementedError

    def read(self, observations: Mapping, infos: Mapping | None) -> tuple[Arrays, bool]:
        names = self.names
        if set(observations) != set(names):
            raise InputError(f"this policy needs observations of {names[0]} to {names[-1]}")
        return self._read([observations[name] for name in names])

    def named(self, actions: list[int]) -> dict[Any, Any]:
        return dict(zip(self.names, actions, strict=True))


def _is_another_episode(start: Arrays, now: Arrays) -> bool:
    """Landmarks never move, so it is when every agent sees one of them well out of its place."""
    shifts = np.abs(landmarks_as_seen(now["state"]) - landmarks_as_seen(start["state"]))
    return bool((shifts.max((-2, -1)) > 0.1).all())


class SpreadReader(_WholeTeam):
    def __init__(self, config: EnvConfig) -> None:
        self._config = config
        self.names = agent_names(config)
        self._start: Arrays | None = None
        self._is_first = True

    def reset(self, state: ArrayLike | None) -> None:
        if state is None and self._config.has_priors:
            raise InputError("this policy has priors, so reset needs env.state()")
        self._start = None if state is None else self._sensed(state, "the state")
        self._is_first = True

    def _read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        raw, start = self._sensed(observations, "the observations"), self._start
        if start is None or _is_another_episode(start, raw):
            if self._config.has_priors:
                raise InputError(
                    "this policy has priors: begin each episode with reset(env.state())"
                )
            self._start = start = raw
            self._is_first = True
        first, self._is_first = self._is_first, False
        # All the truth that the policy gets is the start's.
        return start | {"observations": raw["observations"]}, first

    def _sensed(self, numbers: object, what: str) -> Arrays:
        agents = len(self.names)
        try:
            state = np.asarray_chkfinite(numbers, np.float32).reshape(1, agents, 6 * agents)
        except TypeError, ValueError:
            raise InputError(
                f"{what} should be {agents} times {6 * agents} finite numbers"
            ) from None
        return sensed(state.copy(), self._config.fov)


class PongReader(_WholeTeam):
    def __init__(self, config: EnvConfig) -> None:
        self.names = ["paddle_0", "paddle_1"]
        self._pixels = config.pixels
        self._screens = ScreenReader()

    def reset(self, state: ArrayLike | None) -> None:
        self._screens.reset()

    def _read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        screen = observations[0]  # both paddles see the same
        shape = pong.HEIGHT, pong.WIDTH, 3
        if not isinstance(screen, np.ndarray) or (screen.shape, screen.dtype) != (shape, np.uint8):
            raise InputError(f"an observation should be the game's screen: uint8, shaped {shape}")
        reading = self._screens.read(screen)
        if reading is None:
            raise InputError(
                'this is not the pong that was trained on: it needs render_mode="rgb_array", '
                f"cake_paddle=False and both paddle speeds at {pong.PADDLE_SPEED}"
            )
        state, first = reading
        raw = {"frame": pong.shrunk(screen)[None]} if self._pixels else {"state": state[None]}
        return raw, first


class CoverageReader(_WholeTeam):
    def __init__(self, floor: Floor) -> None:
        self._floor, self.names = floor, robot_names(floor)
        self._remaining = -1

    def reset(self, state: ArrayLike | None) -> None:
        self._remaining = -1

    def _read(self, observations: Sequence[ArrayLike]) -> tuple[Arrays, bool]:
        raw = raw_of(self._floor, np.array(observations))
        before, self._remaining = self._remaining, raw["remaining"].item()
        return raw, self._remaining > before


class UserReader:
    def __init__(self, config: EnvConfig, source: Source) -> None:
        self._source, self._rows = source, TeamRows(source.team, 1)
        self._state_size = source.state_size * config.has_priors
        self._announced: Arrays = {}
        self._is_first = True

    def reset(self, state: ArrayLike | None) -> None:
        self._is_first, self._announced = True, {}
        if self._state_size:
            if state is None or np.size(state) != self._state_size:
                raise InputError("this policy has priors, so reset needs env.state()")
            self._announced = {"state": np.array(state, np.float32).reshape(1, -1)}

    def read(self, observations: Mapping, infos: Mapping | None) -> tuple[Arrays, bool]:
        if infos is None and self._source.mask_sources - {"observation"}:
            raise InputError("this environment's action masks are in its infos: give act those too")
        if self._state_size and not self._announced:
            raise InputError("this policy has priors: begin each episode with reset(env.state())")
        # PettingZoo lets observations have other keys too.
        present = [name for name in observations if name in self._source.team.ids]
        if not present:
            names = self._source.team.names
            raise InputError(f"this policy needs observations of {names[0]} to {names[-1]}")
        self._rows.read(0, present, observations, infos or {})
        if not np.isfinite(self._rows.observations).all():
            raise InputError("the observations should be finite numbers")
        first, self._is_first = self._is_first, False
        return self._rows.raw() | self._announced, first

    def named(self, actions: list[int]) -> dict[Any, Any]:
        return self._rows.actions(0, actions)


class NoReader(_WholeTeam):
    def reset(self, state: ArrayLike | None) -> None:
        pass

    def read(self, observations: Mapping, infos: Mapping | None) -> tuple[Arrays, bool]:
        raise InputError("a policy of floors needs a plan: call drive(plan), then next_moves")


def build_reader(config: EnvConfig, task: Any) -> Reader:
    if config.name == "floors":
        return NoReader()
    if config.name == "pettingzoo":
        return UserReader(config, task.source)
    if config.name == "coverage":
        return CoverageReader(task.floor)
    return SpreadReader(config) if config.name == "spread" else PongReader(config)
