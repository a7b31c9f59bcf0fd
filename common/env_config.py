"""The [env] table of a config: which environment, and its settings."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from common.factories import FactoryName, module_of
from common.keywords import Keywords
from common.schema import Settings

MAX_ROBOTS = 1024
MAX_STEPS = {"spread": 1000, "pong": 100_000}


class MapConfig(Settings):
    map: str = Field(
        "fleet-18",
        min_length=1,
        description="A built-in task, the path of a task file or MovingAI map, or a map's text. In "
        "floors also generated, and for pcrl eval a ROS map or a plan.",
    )
    robots: int | None = Field(
        None,
        ge=1,
        le=MAX_ROBOTS,
        description="Team size; one per marked start if unset. Robots are dealt to the marked "
        "starts in turn, and start at random on a map that marks none. On generated floors it is "
        "the largest team.",
    )
    slip: float = Field(
        0.0, ge=0, le=1, description="The chance that a robot moves left instead of as told."
    )


class CoverageConfig(MapConfig):
    guide: bool = Field(
        True,
        description="Mask moves that neither cover nor approach an uncovered cell, so that "
        "no policy can loop.",
    )
    priority: Literal["position", "id"] = Field(
        "position", description="The order in which robots pick: by place on the map, or by id."
    )


class PriorsConfig(Settings):
    convention: str = Field(
        "none",
        min_length=1,
        description="Where priors come from: none or MODULE:FACTORY; in spread also assignment, "
        "cbs or the folder of a trained run. In floors: routes or none.",
    )


class FloorsConfig(PriorsConfig, MapConfig):
    skid: float = Field(
        0.0, ge=0, le=1, description="The chance that a robot moves in a random direction instead."
    )
    delay: float = Field(0.0, ge=0, le=1, description="The chance that a robot loses a step.")
    failures: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of the robots that stop for good during an episode; one never does.",
    )

    @property
    def has_troubles(self) -> bool:
        return any((self.slip, self.skid, self.delay, self.failures))


class SpreadConfig(PriorsConfig):
    agents: int = Field(3, ge=1, le=256, description="Agents in spread, and landmarks.")
    fov: float = Field(
        math.inf,
        ge=0,
        allow_inf_nan=True,
        description="The half-width of the square in which an agent sees teammates: 0 is no "
        "sensing, and inf is perfect sensing.",
    )
    noise: float = Field(
        0.0, ge=0, le=1, description="The chance that a random action replaces an agent's."
    )
    dynamics: Literal["mpe2", "report"] = Field(
        "mpe2", description="mpe2's physics and score, or those of the report's older MPE."
    )
    layout: Literal["sorted", "raw"] = Field(
        "sorted",
        description="An agent's input. sorted: nearest first, with distances, in the agent's own "
        "frame. raw: mpe2's observation, and after it any priors in id order, as in the report.",
    )
    own_prior: bool = Field(True, description="Whether an agent's input has its own plan too.")
    frozen: str | None = Field(
        None, description="A copy of the run that env.convention named; filled in for you."
    )


class PongConfig(Settings):
    pixels: bool = Field(False, description="Play pong from 84x84 frames instead of its state.")
    frames: int = Field(2, ge=1, le=16, description="The latest frames that a pixel policy sees.")


class PettingZooConfig(PriorsConfig):
    factory: FactoryName | None = Field(
        None, description="MODULE:FACTORY, which returns your PettingZoo ParallelEnv."
    )
    kwargs: Keywords = Field(
        {},
        description="The factory's keyword arguments: a table, or one at a time as "
        "--env.kwargs.NAME VALUE.",
    )
    batched: bool = Field(
        False, description="The factory takes a number of worlds, and steps them all as arrays."
    )
    team_reward: Literal["mean", "sum"] = Field(
        "mean",
        description="The agents' rewards are added up, and for the mean divided by the number of "
        "possible agents.",
    )
    order: FactoryName | None = Field(
        None, description="MODULE:FACTORY, which gives PCRL's priority order; by id if unset."
    )
    state_size: int | None = Field(
        None,
        ge=0,
        description="The size of the state that QMIX's mixer reads, or 0 for the joined "
        "observations; filled in for you if unset.",
    )
    picture_side: int = Field(
        96,
        ge=24,
        le=4096,
        description="A picture with a longer side is thinned to every k-th row and column.",
    )


_ENVIRONMENTS: dict[str, type[Settings]] = {
    "pettingzoo": PettingZooConfig,
    "floors": FloorsConfig,
    "coverage": CoverageConfig,
    "spread": SpreadConfig,
    "pong": PongConfig,
}


class EnvConfig(PettingZooConfig, PongConfig, SpreadConfig, FloorsConfig, CoverageConfig):
    name: Literal["coverage", "floors", "spread", "pong", "pettingzoo"] = Field(
        "coverage", description="The environment."
    )
    time_limit: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Steps before an episode is cut off. If unset: in coverage, 200 on maps of up "
        "to 100 floor cells and 5 per cell on larger ones; in floors, 20 per cell and at least "
        "1,000; in spread, 25; in pong, 900; in your own environment, 10,000.",
    )

    @property
    def spread_steps(self) -> int:
        return self.time_limit or 25

    @property
    def pong_steps(self) -> int:
        return self.time_limit or 900

    @property
    def pettingzoo_steps(self) -> int:
        return self.time_limit or 10_000

    @property
    def has_priors(self) -> bool:
        return self.convention != "none"

    @property
    def is_generated(self) -> bool:
        return (self.name, self.map) == ("floors", "generated")

    def foreign_keys(self) -> dict[str, str]:
        """The keys that belong to other environments, and to which."""
        owners = {key: name for name, model in _ENVIRONMENTS.items() for key in model.model_fields}
        own = _ENVIRONMENTS[self.name].model_fields
        return {key: name for key, name in owners.items() if key not in own}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key, owner in self.foreign_keys().items():
            if getattr(self, key) != EnvConfig.model_fields[key].default:
                raise ValueError(f"env.{key} is for {owner}, and this environment is {self.name}")
        if (self.time_limit or 0) > (most := MAX_STEPS.get(self.name, math.inf)):
            raise ValueError(f"env.time_limit: {self.name} takes up to {most} steps")
        if not self.pixels and self.frames != EnvConfig.model_fields["frames"].default:
            raise ValueError("env.frames needs env.pixels")
        if self.name == "pettingzoo" and self.has_priors and not module_of(self.convention):
            raise ValueError("env.convention: your own environment takes a MODULE:FACTORY")
        if self.name == "floors" and self.convention not in ("routes", "none"):
            raise ValueError("env.convention: floors takes routes or none")
        if self.slip + self.skid > 1:
            raise ValueError("env.slip and env.skid add up to more than 1")
        if (self.convention == "frozen") != bool(self.frozen):
            raise ValueError("to freeze a run, give its folder as env.convention")
        return self
