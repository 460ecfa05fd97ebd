"""Where a feed's messages keep each thing."""

import logging
import re
from collections.abc import Sequence

import msgspec

from streamminer.errors import InputError
from streamminer.settings import FeedSettings
from streamminer.sources.feed.expressions import (
    Column,
    Expression,
    Object,
    Reader,
    Shape,
    compile_expression,
)
from streamminer.sources.feed.presets import (
    PLAIN,
    PLAIN_ENTRY_ITEM,
    PLAIN_LINE_ITEM,
    PRESETS,
    ShopifyRefunds,
)
from streamminer.sources.feed.purchases import EntryPaths

_HEADER = ("void", "id", "time", "store")
_OPTIONAL = {"id", "time", "store", "line", "quantity"}

log = logging.getLogger(__name__)


class Layout:
    """A reader for each column. ``root`` and ``deleted`` take messages, and the rest take roots."""

    def __init__(self, settings: FeedSettings) -> None:
        preset = PRESETS[settings.preset] if settings.preset else {}
        self._mapped = settings.mapping.paths if settings.mapping else {}
        chosen = {**preset, **self._mapped}
        self._paths = {**PLAIN, "item": PLAIN_LINE_ITEM, **chosen}
        self._message = Shape()
        self.root, self._roots = self._compile("root", [self._message])
        self.deleted = self._reader("deleted", [self._message]) if "deleted" in chosen else None
        self.when = self._reader("when") if "when" in chosen else None
        self.void, self.id, self.time, self.store = map(self._reader, _HEADER)
        # Beside `items`, these paths start from an entry: a receipt is then no line.
        self.item, self.quantity, self.line = (
            _nothing if "items" in chosen else self._reader(key)
            for key in ("item", "quantity", "line")
        )
        self.items, lists = self._compile("items", self._roots)
        entries = [place.element() for place in lists]
        self._paths["item"] = chosen.get("item", PLAIN_ENTRY_ITEM)
        self.entry = EntryPaths(self._reader("item", entries), self._reader("quantity", entries))
        self.refunds = ShopifyRefunds(self._roots) if settings.preset == "shopify" else None
        self.segment = self.field(settings.segment_by) if settings.segment_by else None

    def field(self, name: str) -> Reader:
        """Read one more field: the store, a path such as ``till.kind``, or any plain key."""
        if name == "store":
            return self.store
        path = name if re.search(r'[.\["|]|==', name) else msgspec.json.encode(name).decode()
        return _Watched(f"the field {name}", compile_expression(path, self._roots).evaluate)

    def document_type(self) -> object:
        """Give the type that holds all that the readers made so far will read."""
        return self._message.as_type()

    def _reader(self, key: str, places: Sequence[Shape] | None = None) -> Reader:
        read = self._compile(key, self._roots if places is None else places).evaluate
        return _Watched(f"mapping: {key}", read) if key in _OPTIONAL & self._mapped.keys() else read

    def _compile(self, key: str, places: Sequence[Shape]) -> Expression:
        try:
            return compile_expression(self._paths[key], places)
        except InputError as error:
            raise InputError(f"mapping: {key}: {error}") from None


class _Watched:
    """Warns once of a path that finds nothing at first: mistyped, it would cause no rejection."""

    def __init__(self, name: str, read: Reader) -> None:
        self._name, self._read = name, read
        self._patience = 50

    def __call__(self, column: Column) -> Column:
        values = self._read(column)
        if self._patience > 0 and any(value is not None for value in values):
            self._patience = 0
        elif self._patience > 0:
            self._patience -= sum(isinstance(value, Object) for value in column)
            if self._patience <= 0:
                log.warning("No message so far has a value for %s. Is it spelled so?", self._name)
        return values


def _nothing(roots: Column) -> Column:
    return [None] * len(roots)
