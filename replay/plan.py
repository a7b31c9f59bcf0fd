"""What a learner asks of a replay table."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from common.schema import Settings
from common.specs import ArraySpec
from common.wire import DTYPES, MAX_MESSAGE_BYTES

# Arrays that travel beside the columns.
STARTS, KEYS, PROBABILITIES = "_starts", "_keys", "_probabilities"

Count = Annotated[int, Field(ge=1, le=10**12)]


class TablePlan(Settings):
    columns: dict[str, ArraySpec]  # one row of each
    chunk_steps: Count  # the rows of a chunk at which a window may start
    window: Count  # rows in a sample
    capacity: Count  # in steps, where the byte budget allows
    priority_exponent: float = Field(ge=0, le=1)
    samples_per_insert: float = Field(gt=0)
    warm_up: int = Field(ge=0)
    slack: float = Field(ge=0)
    seed: int = Field(ge=0)

    @property
    def chunk_rows(self) -> int:
        return self.chunk_steps + self.window - 1

    @property
    def row_bytes(self) -> int:
        return sum(spec.nbytes for spec in self.columns.values())

    @property
    def most_samples(self) -> int:
        """The most windows that fit in one message, with their keys and probabilities."""
        return MAX_MESSAGE_BYTES // (self.window * self.row_bytes + 12)

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for name, spec in self.columns.items():
            bad_shape = len(spec.shape) > 8 or not all(0 <= side < 2**31 for side in spec.shape)
            if name.startswith("_") or spec.dtype not in DTYPES or bad_shape:
                raise ValueError(f"column {name} has a bad name, dtype or shape")
        return self
