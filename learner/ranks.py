"""This learner's place among those that torchrun has started."""

import os
from typing import Self

from pydantic import Field, model_validator

from common.schema import Settings, validate


class Rank(Settings):
    number: int = Field(0, ge=0, alias="RANK")
    learners: int = Field(1, ge=1, le=1024, alias="WORLD_SIZE")
    local: int = Field(0, ge=0, alias="LOCAL_RANK")
    local_learners: int = Field(1, ge=1, alias="LOCAL_WORLD_SIZE")
    leader_host: str = Field("127.0.0.1", alias="MASTER_ADDR")
    leader_port: int = Field(0, ge=0, le=65535, alias="MASTER_PORT")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.number >= self.learners or (self.learners > 1 and not self.leader_port):
            raise ValueError("RANK must be below WORLD_SIZE, with a MASTER_PORT; torchrun sets all")
        return self

    @property
    def spans_machines(self) -> bool:
        return self.local_learners < self.learners


def own_rank() -> Rank:
    if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return Rank()
    names = [str(field.alias) for field in Rank.model_fields.values()]
    found = {name: os.environ[name] for name in names if name in os.environ}
    return validate(Rank, found, source="the environment")
