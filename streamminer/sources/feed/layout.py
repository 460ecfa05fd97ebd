"""Where a feed's messages keep each thing."""

import logging
import re
from collections.abc import Sequence

import msgspec

from streamminer.errors import InputError
from streamminer.settings import FeedSettings
from streamminer.sources.feed.expressions import Column, Expression, Reader, compile_expression
from streamminer.sources.feed.presets import PLAIN, PLAIN_ENTRY_ITEM, PRESETS, ShopifyRefunds
from streamminer.sources.feed.purchases import EntryPaths
from streamminer.sources.feed.shapes import Object, Shape

_OPTIONAL = {"id", "time", "store", "line", "quantity"}
_WATCHED_MESSAGES = 50

log = logging.getLogger(__name__)


class Layout:
    """A reader for each column. ``root`` and ``deleted`` take messages, and the rest take roots."""

    def __init__(self, settings: FeedSettings) -> None:
        preset = PRESETS[settings.preset] if settings.preset else {}
        self._mapped = settings.mapping.paths if settings.mapping else {}
        self._chosen = {**preset, **self._mapped}
        self._message = Shape()
        self.root, self._roots = self._compile("root", [self._message])
        self.deleted = self._if_chosen("deleted", [self._message])
        self.when = self._if_chosen("when", self._roots)
        self.void, self.id, self.time, self.store = (
            self._reader(key, self._roots) for key in ("void", "id", "time", "store")
        )
        # Beside `items`, these paths start from an entry: a receipt is then no line.
        self.item, self.quantity, self.line = (
            _nothing if "items" in self._chosen else self._reader(key, self._roots)
            for key in ("item", "quantity", "line")
        )
        self.items, lists = self._compile("items", self._roots)
        entries = [place.element() for place in lists]
        entry_item = self._compile("item", entries, plain=PLAIN_ENTRY_ITEM).evaluate
        self.entry = EntryPaths(entry_item, self._reader("quantity", entries))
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

    def _if_chosen(self, key: str, places: Sequence[Shape]) -> Reader | None:
        return self._reader(key, places) if key in self._chosen else None

    def _reader(self, key: str, places: Sequence[Shape]) -> Reader:
        read = self._compile(key, places).evaluate
        return _Watched(f"mapping: {key}", read) if key in _OPTIONAL & self._mapped.keys() else read

    def _compile(self, key: str, places: Sequence[Shape], plain: str = "") -> Expression:
        try:
            return compile_expression(self._chosen.get(key) or plain or PLAIN[key], places)
        except InputError as error:
            raise InputError(f"mapping: {key}: {error}") from None


class _Watched:
    """Warns once of a path that finds nothing at first: mistyped, it would cause no rejection."""

    def __init__(self, name: str, read: Reader) -> None:
        self._name, self._read = name, read
        self._messages_left = _WATCHED_MESSAGES

    def __call__(self, column: Column) -> Column:
        values = self._read(column)
        if self._messages_left > 0:
            self._watch(column, values)
        return values

    def _watch(self, column: Column, values: Column) -> None:
        if any(value is not None for value in values):
            self._messages_left = 0
            return
        self._messages_left -= sum(isinstance(value, Object) for value in column)
        if self._messages_left <= 0:
            log.warning("No message so far has a value for %s. Is it spelled so?", self._name)


def _nothing(roots: Column) -> Column:
    return [None] * len(roots)
