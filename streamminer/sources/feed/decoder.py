"""Batches of records, classified as sales, voids and lines."""

from functools import reduce
from itertools import repeat
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets
from streamminer.kernels import Mask
from streamminer.messages import FIELDS, LINE, SALE, VOID, Messages, Rejection
from streamminer.numbering import number_values
from streamminer.ports import Batch
from streamminer.settings import FeedSettings
from streamminer.sources.feed.attributes import Attributes
from streamminer.sources.feed.expressions import Column
from streamminer.sources.feed.keys import basket_keys, line_keys, receipt_keys
from streamminer.sources.feed.layout import Layout
from streamminer.sources.feed.parsing import Parser
from streamminer.sources.feed.presets import PRESETS
from streamminer.sources.feed.purchases import NOT_A_QUANTITY, purchases
from streamminer.sources.feed.scalars import Names, flags, lengths, numbers, spell_flags
from streamminer.sources.feed.shapes import LISTS, Object
from streamminer.sources.feed.timestamps import UNTIMED, times_us
from streamminer.sources.feed.verdicts import Verdicts
from streamminer.sources.limits import MAX_BASKET_ITEMS
from streamminer.times import DAY_US

Fields = NDArray[Any]

_NO_ITEMS = (
    "No list of items, item or void was found: check the format, "
    f"and the mapping or preset ({', '.join(PRESETS)})."
)
_TOO_MANY_ITEMS = f"The receipt has over {MAX_BASKET_ITEMS:,} items."


class Decoded(NamedTuple):
    """What became of a batch: each record is a message, a rejection or skipped."""

    messages: Messages
    """In offset order, with ``stored_ns`` left at 0."""
    rejections: list[Rejection]
    skipped: int
    """Records that rightly do not count: tombstones, and what a mapping filters out."""


class Decoder:
    """Reads one feed's records. It works a column at a time, in loops that run in C.

    >>> values = [b'{"items": ["tea", 7]}', b"tea", None]
    >>> batch = Batch(0, 0, 3, 3, offsets=[0, 1, 2], times_ms=[0, 0, 0], values=values)
    >>> messages, rejections, skipped = Decoder(FeedSettings()).decode(batch, now_us=0)
    >>> list(messages.baskets), rejections[0].reason, skipped
    ([('7', 'tea')], 'unreadable', 1)
    """

    def __init__(self, settings: FeedSettings) -> None:
        self._zone = settings.timezone
        self._layout = Layout(settings)
        self._attributes = Attributes(settings, self._layout)
        self._parser = Parser(self._layout.document_type(), settings.schema_registry)

    def decode(self, batch: Batch, now_us: int) -> Decoded:
        """Decode every record. A bad one is rejected, and never affects another.

        Raises ``UnavailableError`` while a Schema Registry is away: try the same batch again.
        """
        verdicts = Verdicts(batch)
        fields = np.zeros(len(batch.values), FIELDS)
        fields["partition"] = batch.partition
        fields["offset"], fields["sent_ms"] = batch.offsets, batch.times_ms
        documents = self._parser.parse(batch.values, verdicts)
        verdicts.reject(~_are(documents, Object), "invalid", "The message is not an object.")
        roots = self._layout.root(documents)
        if self._layout.refunds:
            self._layout.refunds.deduct(roots)

        deleted = flags(self._layout.deleted(documents)) if self._layout.deleted else np.False_
        lists = self._classify(roots, deleted, fields, verdicts)
        self._read_receipts(roots, fields, verdicts)
        self._read_times(roots, fields, now_us, verdicts)
        segments = self._read_segments(roots, fields, verdicts)
        self._read_lines(roots, lists, fields, verdicts)
        fields["quantity"][deleted] = 0
        baskets = self._read_baskets(roots, lists, fields, verdicts)

        messages = Messages(fields, baskets, segments).where(verdicts.kept)
        rejections = verdicts.rejections()
        return Decoded(messages, rejections, len(fields) - len(messages) - len(rejections))

    def _classify(
        self, roots: Column, deleted: Mask | np.bool_, fields: Fields, verdicts: Verdicts
    ) -> list[Any]:
        """Skip what does not count, set each message's kind, and give each sale's entries."""
        lists = list(self._layout.items(roots))
        listed = _are(lists, LISTS)
        void = flags(self._layout.void(roots)) | (deleted & listed)
        if self._layout.when:
            verdicts.skip(~(flags(self._layout.when(roots)) | void))
        for row in np.flatnonzero(void | ~listed).tolist():
            if lists[row] is not None and not void[row]:
                verdicts.reject([row], "invalid", "The items must be a list.")
            lists[row] = ()
        fields["kind"] = np.where(void, VOID, np.where(listed, SALE, LINE))
        return lists

    def _read_receipts(self, roots: Column, fields: Fields, verdicts: Verdicts) -> None:
        ids, stores = Names.of(self._layout.id(roots)), Names.of(self._layout.store(roots))
        ids.check("The id", verdicts)
        stores.check("The store", verdicts)
        fields["receipt"] = receipt_keys(stores.texts, ids.texts)
        unnamed = (fields["receipt"] == 0) & (fields["kind"] == VOID)
        verdicts.reject(unnamed, "invalid", "A void needs the id of its receipt.")

    def _read_times(self, roots: Column, fields: Fields, now_us: int, verdicts: Verdicts) -> None:
        times = times_us(self._layout.time(roots), self._zone)
        fields["untimed"] = untimed = times == UNTIMED
        sent_ms = fields["sent_ms"][untimed]
        times[untimed] = np.where(sent_ms < 0, now_us, sent_ms * 1e3)  # Kafka's -1 is no time.
        unreadable = "The time is neither ISO 8601 nor an epoch number."
        verdicts.reject(np.isnan(times), "bad_time", unreadable)
        ahead = "The time is more than a day in the future: check the till's clock."
        verdicts.reject(times > now_us + DAY_US, "clock_ahead", ahead)
        behind = "The time is before 1970: check the till's clock."
        verdicts.reject(times < 0, "clock_behind", behind)
        fields["ts_us"] = np.where(verdicts.kept, times, 0)

    def _read_segments(self, roots: Column, fields: Fields, verdicts: Verdicts) -> list[str]:
        if not self._layout.segment:
            return []
        names = Names.of(spell_flags(self._layout.segment(roots)))
        names.check("The field of segment_by", verdicts)
        for row in verdicts.dropped():
            names.texts[row] = ""
        ids, segments = number_values(names.texts, blank="")
        fields["segment"] = ids + 1
        return segments

    def _read_lines(
        self, roots: Column, lists: list[Any], fields: Fields, verdicts: Verdicts
    ) -> None:
        """Fill in what only lines have, and make each one's item its only entry."""
        rows = np.flatnonzero(verdicts.kept & (fields["kind"] == LINE))
        if not len(rows):
            return
        lines = [roots[row] for row in rows.tolist()]
        items, positions = Names.of(self._layout.item(lines)), Names.of(self._layout.line(lines))
        quantities = numbers(self._layout.quantity(lines), 1)
        items.check("The item", verdicts, rows=rows)
        verdicts.reject(rows[lengths(items.texts) == 0], "invalid", _NO_ITEMS)
        positions.check("The line", verdicts, rows=rows)
        verdicts.reject(rows[np.isnan(quantities)], "invalid", NOT_A_QUANTITY)
        unnamed = rows[fields["receipt"][rows] == 0]
        verdicts.reject(unnamed, "invalid", "A line needs the id of its receipt.")
        fields["quantity"][rows] = quantities
        fields["detail"][rows] = line_keys(positions.texts, items.texts)
        for row, item in zip(rows.tolist(), items.texts, strict=True):
            lists[row] = (item,)

    def _read_baskets(
        self, roots: Column, lists: list[Any], fields: Fields, verdicts: Verdicts
    ) -> Baskets:
        sizes = lengths(lists)
        verdicts.reject(sizes > MAX_BASKET_ITEMS, "too_large", _TOO_MANY_ITEMS)
        for row in verdicts.dropped():
            lists[row], sizes[row] = (), 0
        entries: list[Any] = reduce(iadd, lists, [])  # Twice as quick as chaining them.
        baskets = purchases(entries, sizes, self._layout.entry, verdicts)
        # Before the attributes: a retry may be sent in another part of the day.
        if (untimed := fields["untimed"] & (fields["kind"] == SALE)).any():
            fields["detail"][untimed] = basket_keys(baskets)[untimed]
        if not self._attributes:
            return baskets
        return self._attributes.add(baskets, roots, fields["ts_us"], verdicts)


def _are(values: Column, kind: Any) -> Mask:
    return np.frombuffer(bytes(map(isinstance, values, repeat(kind))), np.bool_)
