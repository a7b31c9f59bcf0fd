"""Joins an environment to its observer and baselines, as a config describes them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from actors.tasks.base import PresentedTask
from common.config import Config
from common.errors import InputError

if TYPE_CHECKING:
    from actors.envs.ground import Ground


def build_task(
    config: Config,
    allow: Collection[str] = (),
    reference: bool = False,
    ground: Ground | None = None,
) -> PresentedTask:
    """`allow` lists the user's modules that the config may name. With `reference`, the
    environment is the original one that our kernel follows. In floors, `ground` takes the place of
    the config's map and team."""
    # A process imports only its own environment, which saves a little of every start.
    if config.env.name == "spread":
        from actors.tasks.spread import ReferenceSpreadTask, SpreadTask

        return (ReferenceSpreadTask if reference else SpreadTask)(config, allow)
    if config.env.name == "pong":
        from actors.tasks.pong import PongTask, ReferencePongTask

        return (ReferencePongTask if reference else PongTask)(config)
    if config.env.name == "pettingzoo":
        from actors.tasks.pettingzoo import PettingZooTask

        return PettingZooTask(config, allow)  # which is its own reference
    if reference:
        raise InputError(f"--reference: {config.env.name} has no implementation but ours")
    if config.env.name == "floors":
        from actors.tasks.floors import FloorsTask

        return FloorsTask(config, ground)
    from actors.tasks.coverage import CoverageTask

    return CoverageTask(config)
