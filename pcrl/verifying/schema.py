"""The form of plan.json."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from common.errors import InputError, plain_reason

FORMAT = 1
MOST_ROBOTS = 1024
MOST_ROBOT_STEPS = 2**27
MOST_METRIC_CELLS = 2**23
MOST_CELLS_ACROSS_A_ROBOT = 16

Integer = Annotated[int, Field(strict=True, gt=-(2**31), lt=2**31)]
Count = Annotated[int, Field(strict=True, ge=0, lt=2**31)]
Number = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]
Length = Annotated[float, Field(strict=True, ge=1e-5, le=1e6)]
Cell = tuple[Integer, Integer]


class Record(BaseModel):
    model_config = ConfigDict(extra="ignore", frozen=True, allow_inf_nan=False)


class Source(Record):
    """A map or a mask, as the plan embeds it."""

    path: str | None = None
    text: str | None = None
    image: str | None = None
    resolution: Length | None = None


class Wait(Record):
    robot: Integer
    step: Integer
    other: Integer = Field(alias="for")
    reached: Integer


class Grid(Record):
    origin: tuple[Number, Number]
    yaw: Number
    pitch: Length
    columns: Annotated[Count, Field(ge=1)]
    rows: Annotated[Count, Field(ge=1)]
    radius: Length
    shifted: list[tuple[Integer, Integer, Number, Number]]

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.columns * self.rows > MOST_METRIC_CELLS:
            raise ValueError(f"more than {MOST_METRIC_CELLS:,} cells")
        if 2 * self.radius / self.pitch > MOST_CELLS_ACROSS_A_ROBOT + 1e-6:
            raise ValueError(f"a robot is more than {MOST_CELLS_ACROSS_A_ROBOT} cells wide")
        cells = {(x, y) for x, y, *_ in self.shifted}
        if not all(0 <= x < self.columns and 0 <= y < self.rows for x, y in cells):
            raise ValueError("a shifted cell is outside the grid")
        if len(cells) < len(self.shifted):
            raise ValueError("a cell is shifted twice")
        return self


class Plan(Record):
    makespan: Count
    lower_bound: Count
    unreachable_cells: Count
    allow_sharing: StrictBool
    robots: list[Integer] = Field(min_length=1, max_length=MOST_ROBOTS)
    paths: list[Annotated[list[Cell], Field(min_length=1)]]
    homes: list[Cell | None]
    waits: list[Wait]
    driven: list[list[Cell]]
    blocked: list[Cell]
    map: Source
    keepout: Source | None
    grey_is_free: StrictBool
    grid: Grid | None

    @model_validator(mode="after")
    def _one_route_a_robot(self) -> Self:
        if len(set(self.robots)) < len(self.robots):
            raise ValueError("robots: an id appears twice")
        if not len(self.robots) == len(self.paths) == len(self.homes):
            raise ValueError("robots, paths and homes differ in length")
        if len(self.paths) * max(map(len, self.paths)) > MOST_ROBOT_STEPS:
            raise ValueError(f"paths: more than {MOST_ROBOT_STEPS:,} steps in all")
        return self


def parsed[R: Record](model: type[R], values: Any) -> R:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        key = ".".join(map(str, first["loc"]))
        reason = plain_reason(first["msg"])
        raise InputError(f"{key}: {reason}" if key else reason) from None


def parse_plan(document: Any) -> Plan:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError("not a plan: it names no format")
    found = document["format"]
    if type(found) is not int or found != FORMAT:
        raise InputError(f"the plan has format {found!r:.20}, and this pcrl reads format {FORMAT}")
    return parsed(Plan, document)
