"""Where and on what a run executes. Unlike its config, these may differ at every start."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from common.addresses import DEFAULT_LEARNER, Address, Addresses
from common.errors import InputError
from common.factories import ALLOW_HELP, Modules
from common.process_options import ProcessOptions

Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:[0-9])?)$")]


class TrainOptions(ProcessOptions):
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
        description="auto, cpu, cuda or cuda:N. auto takes CUDA when it is there. Under torchrun, "
        "cuda is the GPU of the local rank.",
    )
    eager: bool = Field(
        False, description="On a GPU, launch kernels one by one: no CUDA graph, and no prefetch."
    )
    bind: Address | None = Field(
        None,
        description=f"Where actors reach the learner: if unset, a private socket, or "
        f"{DEFAULT_LEARNER} with --replay.",
    )
    replay: Addresses = Field(
        (),
        description="A replay server that runs apart, as the actors dial it too. Repeat it for "
        "several shards.",
    )
    allow: Modules = Field((), description=ALLOW_HELP)
    check: bool = Field(
        False,
        description="Only check the flags, config, keys, device, environment and any stored run.",
    )

    @property
    def asks_for_processes(self) -> bool:
        return self.actors is not None or bool(self.public_address)

    @property
    def public_address(self) -> str | None:
        return self.bind or (DEFAULT_LEARNER if self.replay else None)

    @property
    def patience_seconds(self) -> float:
        """With the other learners. It runs out before waiting for them could fail /healthz."""
        return 0.75 * self.stall_seconds

    def of_local_rank(self, rank: int) -> Self:
        port = self.metrics_port and self.metrics_port + rank
        if port and port > 65535:
            raise InputError(f"--metrics-port: local rank {rank} cannot take the port {port}")
        return self.model_copy(update={"metrics_port": port})

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.serial or self.snapshots) and self.asks_for_processes:
            flag = "--serial" if self.serial else "--snapshots"
            raise ValueError(f"{flag} is one process, so it takes no --actors, --bind or --replay")
        if self.actors == 0 and not (self.bind or self.replay):
            raise ValueError("--actors 0 needs --bind, so that other actors can join")
        return self
