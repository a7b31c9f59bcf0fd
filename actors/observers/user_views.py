"""An agent's input in a user's environment: its observation, its mask, any priors, and its tag."""

from collections.abc import Callable
from typing import Any

import numpy as np

from actors.adapter.team import Team
from actors.conventions.user_plans import UserPlans
from common.errors import InputError
from common.specs import NOTHING, Arrays, ArraySpec, Columns, InputSpec

Order = Callable[[Arrays], Any]


def user_spec(team: Team, priors: int, state: int, encoder: Any) -> InputSpec:
    layout, agents = team.layout, len(team.names)
    dtype = layout.dtype if not priors and agents < 256 else "float32"
    return InputSpec(
        agents,
        team.actions,
        observation=ArraySpec(dtype, (agents, layout.size + team.actions + priors + 1)),
        view=NOTHING,
        state=ArraySpec("float32", (state,)) if state else NOTHING,
        columns=Columns(layout.pictures, layout.shape, team.kinds, encoder),
    )


class UserViews:
    """The mask is an input too, since what an agent may do bears on what a state is worth."""

    def __init__(
        self, spec: InputSpec, worlds: int, order: Order | None, plans: UserPlans | None
    ) -> None:
        self.spec, self._order, self._plans = spec, order, plans
        self._by_id = np.tile(np.arange(spec.agents, dtype=np.int16), (worlds, 1))

    def observe(self, raw: Arrays, first: np.ndarray) -> Arrays:
        priors = [self._plans.priors(raw, first)] if self._plans else []
        tags = ((self._by_id + 1) * raw["alive"])[..., None]
        parts = [raw["observations"], raw["masks"], *priors, tags]
        rows = np.concatenate(parts, -1, dtype=self.spec.observation.dtype, casting="unsafe")
        inputs = {"order": self._by_id, "alive": raw["alive"].copy(), "observation": rows}
        self._masks = raw["masks"]
        if self._order:
            turns = np.arange(len(first))[:, None], self._checked_order(self._order, raw)
            inputs = {name: array[turns] for name, array in inputs.items()}
            self._masks = self._masks[turns]
        return inputs

    def _checked_order(self, give_order: Order, raw: Arrays) -> np.ndarray:
        shown = {name: raw[name].copy() for name in ("observations", "alive", "masks")}
        order, by_id = np.asarray(give_order(shown)), self._by_id
        fits = order.dtype.kind in "iu" and order.shape in (by_id.shape, by_id.shape[1:])
        if not (fits and (np.sort(order) == by_id).all()):
            raise InputError(
                "env.order should give each agent's id once, as [world, turn] or [turn]"
            )
        return np.broadcast_to(order, by_id.shape)

    def look(self, turn: int, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return NOTHING.zeros(len(actions)), self._masks[:, turn]

    def state(self, raw: Arrays) -> np.ndarray:
        return raw["state"].copy()
