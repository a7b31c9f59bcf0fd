"""What a user's worlds have in common, whether they are stepped one by one or as arrays."""

import numpy as np

from actors.adapter.team import Team, TeamRows, zero_what_is_not_finite
from actors.envs.base import Outcome
from common.env_config import EnvConfig
from common.specs import Arrays

_SEED_BITS = 29


def small_seeds(seeds: np.ndarray) -> np.ndarray:
    """Below 2^31, which every library takes. The top two bits still say what a seed is for."""
    return ((seeds >> 62 << _SEED_BITS) | (seeds % (1 << _SEED_BITS))).astype(np.int64)


class UserWorlds:
    """Applies the team's reward, the time limit and the refusal of numbers that are not finite.

    Raw arrays are `observations`, `alive` and `masks` [world, agent, ...], and any `state`.
    """

    def __init__(self, config: EnvConfig, team: Team, worlds: int, state_size: int) -> None:
        self.rows = TeamRows(team, worlds)
        self._raw, self._limit = self.rows.raw(), config.pettingzoo_steps
        if state_size:
            self._raw["state"] = np.zeros((worlds, state_size), np.float32)
        self._divisor = len(team.names) if config.team_reward == "mean" else 1
        self._steps, self._refusals = np.zeros((2, worlds), np.int64)
        self._unsound, self._cut_off = np.zeros((2, worlds), bool)

    def _reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        raise NotImplementedError

    def _step(self, actions: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, ...]:
        """Per world: the sum of the agents' rewards, terminated and truncated."""
        raise NotImplementedError

    def _infos(self) -> Arrays:
        raise NotImplementedError

    def reset(self, worlds: np.ndarray, seeds: np.ndarray) -> None:
        self._reset(worlds, small_seeds(seeds))
        self._steps[worlds] = self._refusals[worlds] = self._cut_off[worlds] = 0
        self._unsound[worlds] = self._mend()[worlds]

    def observe(self) -> Arrays:
        return self._raw

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        total, terminated, truncated = self._step(actions, active)
        self._steps += active
        cut_off = active & (self._steps >= self._limit) & ~(terminated | truncated)
        self._cut_off |= cut_off
        is_sound = np.abs(total) <= np.finfo(np.float32).max  # false for NaN too
        reward = np.where(is_sound, total, 0) / self._divisor
        before, self._unsound = self._unsound, self._mend()
        # Nothing is learned from the observation that follows a termination.
        refused = active & (~is_sound | before | (self._unsound & ~terminated))
        self._refusals += refused
        return Outcome(reward, reward, terminated, truncated | cut_off, refused)

    def _mend(self) -> np.ndarray:
        return zero_what_is_not_finite(self._raw.values(), len(self._steps))

    def measures(self) -> Arrays:
        return {"refused_steps": self._refusals, "cut_off": self._cut_off} | self._infos()
