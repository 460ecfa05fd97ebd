"""Settings for reading messages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from streamminer.settings.hints import did_you_mean
from streamminer.settings.values import Zone, about

_UTC = Zone("UTC")


class FeedMapping:
    """Where a feed's messages keep each thing, as JMESPath.

    >>> FeedMapping.parse('{"itmes": "order.lines"}')
    Traceback (most recent call last):
    ValueError: there is no key itmes; did you mean items?
    """

    KEYS = ("root", "when", "void", "id", "time", "store", "items", "item", "quantity", "line")

    def __init__(self, paths: Mapping[str, str]) -> None:
        self.paths = paths

    @classmethod
    def parse(cls, value: object) -> Self:
        """Read a table, or the same as JSON text."""
        try:
            table = json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            table = None
        if not isinstance(table, Mapping):
            raise ValueError('expected a table, or JSON such as {"items": "order.lines"}')
        for key, path in table.items():
            if key not in cls.KEYS:
                hint = did_you_mean("time" if key == "ts" else str(key), cls.KEYS)
                advice = hint or f"use {', '.join(cls.KEYS)}"
                raise ValueError(f"there is no key {key}; {advice}")
            if not isinstance(path, str) or not path.strip():
                raise ValueError(f'{key} must be a path in quotes, such as "order.{key}"')
        return cls(dict(table))

    def __str__(self) -> str:
        return json.dumps(self.paths, sort_keys=True, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class FeedSettings:
    """How an input message becomes a sale, a void or a line."""

    timezone: Annotated[Zone, about("The zone of times that name none.")] = _UTC
    segment_by: Annotated[
        str | None, about("A field, such as store: one more window for each of its values.")
    ] = None
    preset: Annotated[
        Literal["square", "shopify", "debezium"] | None, about("A known format of messages.")
    ] = None
    mapping: Annotated[
        FeedMapping | None,
        about('Where messages keep each thing, such as {"items": "order.lines", "item": "sku"}.'),
    ] = None
    attribute: Annotated[
        tuple[str, ...],
        about("A field, weekday or part_of_day, to mine as NAME=value. Repeatable."),
    ] = ()
    bin: Annotated[
        tuple[str, ...],
        about("A numeric field cut at edges (total=10,50), or quantiles (price=4). Repeatable."),
    ] = ()
    schema_registry: Annotated[
        str | None, about("The URL of a Schema Registry, for Avro messages.")
    ] = field(default=None, repr=False)  # It may hold a password.
