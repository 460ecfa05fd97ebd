"""Settings for running and watching a process of the service."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from streamminer.settings.values import about


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """How a process is run and watched."""

    ingest_workers: Annotated[
        int, Meta(ge=1, le=64), about("How many ingest processes to run on this machine.")
    ] = 1
    health_port: Annotated[
        Annotated[int, Meta(ge=1, le=65535)] | None,
        about("A port on host for this process's own /healthz, /readyz and /metrics."),
    ] = None
    log_format: Annotated[
        Literal["text", "json"], about("The service's log: lines of text, or of JSON.")
    ] = "text"
