"""The flags of `pcrl plan` and `pcrl replan`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from common.env_config import MAX_ROBOTS
from common.schema import Settings

DEFAULT_RADIUS = 0.22  # as in Nav2's own parameters
MOST_TOOLS_ACROSS = 16


def _split(text: Any) -> Any:
    if isinstance(text, str) and text.count(",") != 1:
        raise ValueError("should be X,Y")
    return text.split(",") if isinstance(text, str) else text


def _robot_and_step(text: Any) -> Any:
    robot, at, step = str(text).rpartition("@")
    return (robot if at else None), step


Progress = Annotated[tuple[int | None, NonNegativeInt], BeforeValidator(_robot_and_step)]
Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = Annotated[tuple[Coordinate, Coordinate], BeforeValidator(_split)]


class SharedOptions(Settings):
    out: Path | None = Field(None, title="DIR", description="The folder for the plan.")
    seconds: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="The time for local search. If unset, 1 s for each 400 cells, from 1 to 30 s.",
    )
    iterations: int | None = Field(
        None,
        ge=0,
        le=10**9,
        description="Rounds of local search, in place of --seconds. With the seed, they fix the "
        "plan.",
    )
    seed: int = Field(0, ge=0, le=2**62, description="The seed of the search.")
    keepout: Path | None = Field(
        None, title="MASK.yaml", description="A Nav2 keep-out mask. Its occupied pixels are walls."
    )

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if self.seconds is not None and self.iterations is not None:
            raise ValueError("give --seconds or --iterations, not both")
        return self

    def seconds_for(self, cells: int) -> float:
        return min(max(cells / 400, 1), 30) if self.seconds is None else self.seconds


class PlanOptions(SharedOptions):
    robots: int | None = Field(
        None,
        ge=1,
        le=MAX_ROBOTS,
        description="Team size. Without --dock or a task file's marks, the starts are spread over "
        "the largest connected floor.",
    )
    start: tuple[Point, ...] = Field(
        (),
        max_length=MAX_ROBOTS,
        title="X,Y",
        description="A robot's start, once for each robot: in metres on a metric map, or else its "
        "column and its row from the top.",
    )
    dock: Point | None = Field(
        None, title="X,Y", description="The --robots start here, as close together as they fit."
    )
    return_home: bool = Field(False, description="Each robot ends where it began.")
    allow_sharing: bool = Field(False, description="Let robots meet, as if they had no size.")
    radius: float | None = Field(
        None,
        ge=1e-3,
        le=1e3,
        title="METRES",
        description=f"A robot's radius, with any safety margin. If unset, {DEFAULT_RADIUS}, or "
        "half the tool's width if that is more.",
    )
    tool_width: float | None = Field(
        None,
        ge=1e-3,
        le=1e3,
        title="METRES",
        description="The width that a robot covers, and so the pitch of the cells. If unset, two "
        "radii.",
    )
    resolution: float | None = Field(
        None,
        ge=1e-4,
        le=1e3,
        title="METRES",
        description="The size of a plain picture's pixel. Without it, a pixel is a cell.",
    )
    grey_is_free: bool = Field(
        False, description="Read grey 205 by the map's free_thresh, and not as unknown space."
    )

    @property
    def sizes(self) -> tuple[float, float]:
        """The robot's radius and the tool's width."""
        radius = self.radius or max(DEFAULT_RADIUS, (self.tool_width or 0) / 2)
        return radius, self.tool_width or 2 * radius

    @model_validator(mode="after")
    def _check_team(self) -> Self:
        if self.start and (self.dock or self.robots not in (None, len(self.start))):
            raise ValueError("give one --start for each robot, or --robots N with one --dock")
        if self.dock and not self.robots:
            raise ValueError("--dock needs --robots")
        if 2 * self.sizes[0] > MOST_TOOLS_ACROSS * self.sizes[1]:
            raise ValueError(f"a robot may be up to {MOST_TOOLS_ACROSS} times as wide as its tool")
        return self


class ReplanOptions(SharedOptions):
    at: tuple[Progress, ...] = Field(
        (),
        title="STEP",
        description="The step of the plan at which the robots stand. For a robot that is at "
        "another, add --at ROBOT@STEP.",
    )
    drop: tuple[int, ...] = Field(
        (),
        title="ROBOT",
        description="A robot that is gone; may be repeated. If it still stands there, also "
        "--block its place.",
    )
    block: tuple[Point, ...] = Field(
        (),
        title="X,Y",
        description="A cell that is now blocked, in the units of --start; may be repeated.",
    )
