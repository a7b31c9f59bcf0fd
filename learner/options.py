"""Where and on what a run executes. Unlike its config, these may differ at every start."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from common.addresses import DEFAULT_LEARNER, Address
from common.factories import ALLOW_HELP, Modules
from common.metrics_options import MetricsOptions

Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:[0-9])?)$")]


class TrainOptions(MetricsOptions):
    out: Path | None = Field(
        None, description="The run folder; an existing run resumes. A new one in runs/ if unset."
    )
    actors: int | None = Field(
        None,
        ge=0,
        le=1024,
        description="Actors to start: if unset, half the usable cores, or all for a PettingZoo "
        "environment without pictures, up to 8; or none with --replay.",
    )
    serial: bool = Field(
        False, description="Act, replay and learn in one process; the default on one core."
    )
    snapshots: int = Field(
        0,
        ge=0,
        le=1000,
        description="Also keep the untrained network, and the network at this many evenly spaced "
        "steps. The run is serial, and ends exactly at --max-steps.",
    )
    device: Device = Field(
        "auto",
        description="auto, cpu, cuda or cuda:N. auto takes CUDA when it is there.",
    )
    eager: bool = Field(
        False, description="On a GPU, launch kernels one by one: no CUDA graph, and no prefetch."
    )
    bind: Address | None = Field(
        None,
        description=f"Where actors reach the learner: if unset, a private socket, or "
        f"{DEFAULT_LEARNER} with --replay.",
    )
    replay: Address | None = Field(
        None, description="A replay server that runs apart, as the actors dial it too."
    )
    allow: Modules = Field((), description=ALLOW_HELP)

    @property
    def asks_for_processes(self) -> bool:
        return any(option is not None for option in (self.actors, self.bind, self.replay))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.serial or self.snapshots) and self.asks_for_processes:
            flag = "--serial" if self.serial else "--snapshots"
            raise ValueError(f"{flag} is one process, so it takes no --actors, --bind or --replay")
        if self.actors == 0 and not (self.bind or self.replay):
            raise ValueError("--actors 0 needs --bind, so that other actors can join")
        return self
