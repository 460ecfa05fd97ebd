"""Settings for watching a process of the service."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """How a process is watched."""
