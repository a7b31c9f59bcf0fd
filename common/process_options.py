"""The flags that the learner, the replay server and actors all take."""

from pathlib import Path

from pydantic import Field

from common.schema import Settings


class ProcessOptions(Settings):
    keys: Path | None = Field(
        None,
        description="A folder from `pcrl keys`, to encrypt and authenticate every connection. "
        "Listening beyond loopback needs it.",
    )
    metrics_host: str = Field("127.0.0.1", description="Where /metrics and /healthz listen.")
    metrics_port: int | None = Field(
        None,
        ge=1,
        le=65535,
        description="The port for /metrics and /healthz. A learner's children take the next ones.",
    )
    stall_seconds: float = Field(
        120,
        ge=2,
        le=10**6,
        description="A process whose own loop stands still this long prints where, and fails "
        "/healthz. A learner replaces such a child.",
    )
