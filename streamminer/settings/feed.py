"""Settings for reading messages."""

from dataclasses import dataclass
from typing import Annotated

from streamminer.settings.values import Zone, about

_UTC = Zone("UTC")


@dataclass(frozen=True, kw_only=True)
class FeedSettings:
    """How an input message becomes a sale, a void or a line."""

    timezone: Annotated[Zone, about("The zone of times that name none.")] = _UTC
    segment_by: Annotated[
        str | None, about("A field, such as store: one more window for each of its values.")
    ] = None
