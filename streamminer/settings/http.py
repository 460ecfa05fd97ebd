"""Settings for serving HTTP."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from streamminer.settings.values import about


@dataclass(frozen=True, kw_only=True)
class HttpSettings:
    """Where the API listens."""

    host: Annotated[str, about("The address that the API listens on.")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535), about("The API's port.")] = 8080
