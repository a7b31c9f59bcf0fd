"""The flags that say where a process serves its metrics."""

from pydantic import Field

from common.schema import Settings


class MetricsOptions(Settings):
    metrics_host: str = Field("127.0.0.1", description="Where /metrics and /healthz listen.")
    metrics_port: int | None = Field(
        None,
        ge=1,
        le=65535,
        description="The port for /metrics and /healthz. A learner's children take the next ones.",
    )
