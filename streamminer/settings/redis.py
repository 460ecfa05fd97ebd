"""Settings for reaching Redis."""

from dataclasses import dataclass
from typing import Annotated

from streamminer.settings.values import about


@dataclass(frozen=True, kw_only=True)
class RedisSettings:
    """How Redis is reached."""

    redis: Annotated[str, about("Redis's URL.")] = "redis://localhost:6379"
