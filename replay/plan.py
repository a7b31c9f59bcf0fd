"""What a learner asks of a replay table."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from common.schema import Settings
from common.specs import ArraySpec, Specs
from common.wire import DTYPES, MAX_MESSAGE_BYTES

# Arrays that travel beside the columns.
STARTS, KEYS, PROBABILITIES = "_starts", "_keys", "_probabilities"

_INDEX_BYTES = 8  # what gathering a row takes, however small the row

Count = Annotated[int, Field(ge=1, le=10**12)]


def _is_vast(spec: ArraySpec) -> bool:
    """NumPy multiplies an array's sides even where one of them is 0."""
    return math.prod(side or 1 for side in spec.shape) > MAX_MESSAGE_BYTES


class TablePlan(Settings):
    columns: dict[str, ArraySpec]  # one row of each
    chunk_steps: Count  # the rows of a chunk at which a window may start
    insert_steps: Count  # what an actor sends at once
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
        return MAX_MESSAGE_BYTES // (self.window * max(self.row_bytes, _INDEX_BYTES) + 12)

    def _stacked(self, count: int, rows: int) -> Specs:
        return {
            name: ArraySpec(spec.dtype, (count, rows, *spec.shape))
            for name, spec in self.columns.items()
        }

    def insert_specs(self, chunks: int) -> Specs:
        starts = ArraySpec("bool", (chunks, self.chunk_steps))
        return {STARTS: starts} | self._stacked(chunks, self.chunk_rows)

    def batch_specs(self, samples: int) -> Specs:
        drawn = {KEYS: ArraySpec("int64", (samples,))}
        drawn[PROBABILITIES] = ArraySpec("float32", (samples,))
        return self._stacked(samples, self.window) | drawn

    def for_shard(self, shard: int, shards: int) -> Self:
        """The capacity and the warm-up are those of all shards together."""
        share = {"capacity": -(-self.capacity // shards), "warm_up": self.warm_up // shards}
        return self.model_copy(update=share | {"seed": self.seed + shard})

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for name, spec in self.columns.items():
            bad_shape = len(spec.shape) > 8 or not all(0 <= side < 2**31 for side in spec.shape)
            if name.startswith("_") or spec.dtype not in DTYPES or bad_shape or _is_vast(spec):
                raise ValueError(f"column {name:.80} has a bad name, dtype or shape")
        return self
