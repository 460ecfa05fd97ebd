"""Input messages as columns: sales, voids and lines, before they are settled into baskets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s

SALE, VOID, LINE = 0, 1, 2
"""The kinds of message. They are stored, so their numbers never change."""

FIELDS = np.dtype(
    [
        ("partition", "<i4"),
        ("offset", "<i8"),
        ("sent_ms", "<i8"),  # the Kafka record's time
        ("stored_ns", "<i8"),  # when ingest stored it: rises within a partition
        ("kind", "u1"),
        ("untimed", "?"),  # it had no `ts`, so ts_us is the record's time
        ("ts_us", "<i8"),
        ("receipt", "<i8"),  # a hash of store and id; 0 without an id
        # What a later message must share to replace this one. For an untimed sale, a hash of
        # its items; for a line, a hash of its number, or else of its item; otherwise 0.
        ("detail", "<i8"),
        ("quantity", "<f8"),  # of a line; otherwise 0
        ("segment", "<i4"),  # 1 + an index into `segments`; 0 for none
    ]
)


class Rejection(NamedTuple):
    """An input record that cannot count, and why."""

    partition: int
    offset: int
    reason: str
    """One of a few fixed words, such as ``unreadable``, fit for a metric's label."""
    explanation: str
    """A sentence for a person. It never quotes the message's body."""


@dataclass(frozen=True, eq=False, slots=True)
class Messages:
    """A run of messages: one row of ``FIELDS`` and one basket each.

    A sale's basket holds what was bought, a line's starts with its item, and a void's is empty.
    """

    fields: NDArray[Any]
    baskets: Baskets
    segments: Sequence[str] = ()

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join runs of messages, in order."""
        if len(parts) == 1:
            return parts[0]
        fields = np.concatenate([part.fields.view(_RAW) for part in parts]).view(FIELDS)
        segments = list(dict.fromkeys(name for part in parts for name in part.segments))
        if segments:
            ids = {name: index for index, name in enumerate(segments, 1)}
            fields["segment"] = np.concatenate([part.segment_ids(ids) for part in parts])
        return cls(fields, Baskets.concat([part.baskets for part in parts]), segments)

    def segment_ids(self, ids: dict[str, int]) -> NDArray[np.int32]:
        """Each message's segment by another numbering, with 0 for none or one that it lacks."""
        return np.array([0, *(ids.get(name, 0) for name in self.segments)], np.int32).take(
            self["segment"]
        )

    def take(self, rows: Int64s) -> Self:
        """Copy out the messages at these positions."""
        fields = self.fields.view(_RAW)[rows].view(FIELDS)
        return type(self)(fields, self.baskets.take(rows), self.segments)

    def where(self, mask: NDArray[np.bool_]) -> Self:
        """Keep the messages for which ``mask`` is true."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.fields[field]

    def __len__(self) -> int:
        return len(self.fields)


# NumPy copies opaque rows many times faster than rows with fields.
_RAW = np.dtype((np.void, FIELDS.itemsize))
