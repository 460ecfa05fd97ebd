"""Where a feed's messages keep each thing."""

from collections.abc import Callable

import msgspec

from streamminer.settings import FeedSettings
from streamminer.sources.feed.expressions import Column, Shape, compile_expression
from streamminer.sources.feed.purchases import EntryPaths

Reader = Callable[[Column], Column]


class Layout:
    """A reader for each column, and the type that holds all that they read."""

    def __init__(self, settings: FeedSettings) -> None:
        shape = Shape()

        def reader(path: str) -> Reader:
            return compile_expression(path, [shape]).evaluate

        self.id, self.time, self.store = reader("id"), reader("ts"), reader("store")
        self.void, self.line = reader("void"), reader("line")
        self.item, self.quantity = reader("item"), reader("quantity || qty")
        self.items, lists = compile_expression("items", [shape])
        entries = [place.element() for place in lists]
        self.entry = EntryPaths(
            compile_expression("id || sku || item || name", entries).evaluate,
            compile_expression("quantity || qty", entries).evaluate,
        )
        key = settings.segment_by
        self.segment = reader(msgspec.json.encode(key).decode()) if key else None
        self.document = shape.as_type()
