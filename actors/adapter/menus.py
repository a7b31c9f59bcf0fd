"""Numbers an agent's actions from 0, whatever its discrete space."""

import copy
import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.adapter.layout import inner_spaces
from common.errors import InputError

MAX_ACTIONS = 1 << 14


def _count(space: spaces.Space, agent: object) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return math.prod(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return 2 ** math.prod(space.shape)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return math.prod(_count(inner, agent) for inner in inner_spaces(space).values())
    fault = "continuous actions" if isinstance(space, spaces.Box) else "the action space"
    raise InputError(
        f"{agent} has {fault} {space!r:.80}; pcrl needs gymnasium's Discrete, MultiDiscrete or "
        "MultiBinary, alone or within Dict and Tuple"
    )


def _choices(space: Any) -> list[Any]:
    """Every action. In a space of several parts, the last part changes fastest."""
    if isinstance(space, spaces.Discrete):
        return list(range(space.start, space.start + space.n))
    if isinstance(space, spaces.Tuple | spaces.Dict):
        inner = inner_spaces(space)
        combinations = list(itertools.product(*map(_choices, inner.values())))
        if isinstance(space, spaces.Tuple):
            return combinations
        return [dict(zip(inner, parts, strict=True)) for parts in combinations]
    counts = getattr(space, "nvec", np.full(space.shape, 2))
    digits = np.array(list(np.ndindex(*counts.ravel()))).reshape(-1, *space.shape)
    return list((digits + getattr(space, "start", 0)).astype(space.dtype))


def _joined(mask: Any) -> np.ndarray:
    """One mask for all actions, from that or from gymnasium's mask for each part."""
    if isinstance(mask, Mapping):
        mask = [mask[key] for key in sorted(mask, key=str)]
    if len(mask) and not np.isscalar(mask[0]):
        return functools.reduce(np.multiply.outer, map(_joined, mask)).ravel()
    return np.asarray(mask)


class Menu:
    def __init__(self, space: spaces.Space, agent: object) -> None:
        self.size = _count(space, agent)
        if self.size > MAX_ACTIONS:
            raise InputError(f"{agent} has more than {MAX_ACTIONS:,} actions: {space!r:.80}")
        self._choices, self._is_plain = _choices(space), isinstance(space, spaces.Discrete)

    def action(self, number: int) -> Any:
        choice = self._choices[number]
        return choice if self._is_plain else copy.deepcopy(choice)

    def legal(self, mask: Any) -> np.ndarray:
        """Raises TypeError or ValueError if it is no mask for these actions."""
        mask = np.asarray(mask).ravel() if self._is_plain else _joined(mask)
        if len(mask) != self.size:
            raise ValueError(f"it has {len(mask)} entries for {self.size} actions")
        legal = mask.astype(bool)
        if mask.dtype.kind not in "biu" and (mask != legal).any():
            raise ValueError("it should hold 1 for a legal action and 0 for another")
        return legal
