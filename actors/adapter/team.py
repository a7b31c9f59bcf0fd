"""A user's agents and their spaces, and their dicts of observations and actions as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from actors.adapter.layout import MASK, Layout
from actors.adapter.menus import Menu
from common.errors import InputError
from common.specs import Arrays

MAX_AGENTS = 1024
_MISFITS = (KeyError, IndexError, TypeError, ValueError)


class Team:
    """An agent's id is its place in `possible_agents`."""

    def __init__(
        self,
        names: Sequence[Any],
        observation_spaces: Sequence[spaces.Space],
        action_spaces: Sequence[spaces.Space],
        picture_side: int,
    ) -> None:
        self.names, self.ids = list(names), {name: id_ for id_, name in enumerate(names)}
        if not 0 < len(self.ids) == len(names) <= MAX_AGENTS:
            raise InputError(f"possible_agents should list 1 to {MAX_AGENTS} different agents")
        self.spaces = list(zip(observation_spaces, action_spaces, strict=True))
        self.menus = [Menu(space, name) for name, space in zip(names, action_spaces, strict=True)]
        self.layout = Layout(observation_spaces, picture_side)
        self.actions = max(menu.size for menu in self.menus)
        self.own_actions = np.arange(self.actions) < [[menu.size] for menu in self.menus]
        distinct: list[tuple[spaces.Space, spaces.Space]] = []
        for pair in self.spaces:
            if pair not in distinct:  # a set would not do: spaces have no hash
                distinct.append(pair)
        self.kinds = tuple(distinct.index(pair) for pair in self.spaces)

    @classmethod
    def of(cls, env: Any, picture_side: int) -> Self:
        names = list(getattr(env, "possible_agents", ()))[: MAX_AGENTS + 1]
        observed = [env.observation_space(name) for name in names]
        return cls(names, observed, [env.action_space(name) for name in names], picture_side)


class Actions(dict[Any, Any]):
    """Leaves out an agent whose mask allows nothing. An environment that looks such an agent up
    regardless gets its first action, since many read every agent's and ignore some."""

    def __init__(self, chosen: Mapping[Any, Any], stuck: Mapping[Any, Any]) -> None:
        super().__init__(chosen)
        self._stuck = stuck

    def __missing__(self, name: Any) -> Any:
        return self._stuck[name]


class TeamRows:
    """The raw arrays [world, agent, ...] of a batch of worlds. An absent agent's are zero."""

    def __init__(self, team: Team, worlds: int) -> None:
        self._team, agents = team, len(team.names)
        self.observations = np.zeros((worlds, agents, team.layout.size), team.layout.dtype)
        self.alive = np.zeros((worlds, agents), bool)
        self.masks = np.zeros((worlds, agents, team.actions), bool)
        self.mask_sources: set[str] = set()
        self._present: list[list[Any]] = [[] for _ in range(worlds)]
        self._masked: list[dict[Any, bool]] = [{} for _ in range(worlds)]  # whether it can act

    def raw(self) -> Arrays:
        return {"observations": self.observations, "alive": self.alive, "masks": self.masks}

    def present(self, world: int) -> list[Any]:
        return self._present[world]

    def read(self, world: int, present: list[Any], observations: Mapping, infos: Mapping) -> None:
        team, rows = self._team, self.observations[world]
        if present != self._present[world] or self._masked[world]:
            self._seat(world, present)
        for name in present:
            agent, observation = team.ids[name], observations[name]
            try:
                team.layout.write(agent, observation, rows[agent])
            except _MISFITS as error:
                space, cause = team.spaces[agent][0], f"{type(error).__name__}: {error}"
                raise InputError(
                    f"{name}'s observation does not fit its space {space!r:.120} ({cause:.120})"
                ) from None
            if isinstance(observation, dict) and observation.get(MASK) is not None:
                self._read_mask(world, name, observation[MASK], "observation")
            elif isinstance(info := infos.get(name), dict) and info.get(MASK) is not None:
                self._read_mask(world, name, info[MASK], "info")

    def _seat(self, world: int, present: list[Any]) -> None:
        ids = self._team.ids
        if strangers := [name for name in present if name not in ids]:
            raise InputError(f"{strangers[0]!r:.60} is not one of the possible_agents")
        alive = self.alive[world]
        if present != self._present[world]:
            alive[:] = self.observations[world] = 0
            alive[[ids[name] for name in present]] = True
        self.masks[world] = self._team.own_actions & alive[:, None]
        self._present[world], self._masked[world] = present, {}

    def _read_mask(self, world: int, name: Any, mask: Any, source: str) -> None:
        agent = self._team.ids[name]
        try:
            legal = self._team.menus[agent].legal(mask)
        except _MISFITS as error:
            raise InputError(f"{name}'s {MASK}: {error}") from None
        self.masks[world, agent, : len(legal)] = legal
        self._masked[world][name] = bool(legal.any())
        self.mask_sources.add(source)

    def actions(self, world: int, numbers: Sequence[int]) -> dict[Any, Any]:
        """What the environment takes, from the actions' numbers by agent id."""
        ids, menus = self._team.ids, self._team.menus
        chosen = {
            name: menus[ids[name]].action(numbers[ids[name]]) for name in self._present[world]
        }
        if all(self._masked[world].values()):
            return chosen
        stuck = {name: chosen.pop(name) for name, free in self._masked[world].items() if not free}
        return Actions(chosen, stuck)


def zero_what_is_not_finite(arrays: Iterable[np.ndarray], worlds: int) -> np.ndarray:
    """Mends arrays [world, ...] in place, and marks the worlds that needed it."""
    faulty = np.zeros(worlds, bool)
    for array in arrays:
        if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
            faulty |= ~finite.reshape(worlds, -1).all(1)
            array[~finite] = 0
    return faulty
