"""The stored form of a run of messages: one msgpack map, compressed, that needs nothing else."""

import msgpack
import numpy as np
import zstandard

from streamminer.baskets import Baskets, offsets_of
from streamminer.errors import StateError
from streamminer.messages import FIELDS, Messages
from streamminer.planes import from_planes, to_planes

FORMAT = 1
"""The version of everything that a pipeline stores."""

# These change little from one message to the next, so their differences compress well.
_DIFFERENCED = {"offset", "sent_ms", "stored_ns", "ts_us"}


def encode(messages: Messages) -> bytes:
    """Encode messages. A column of zeros is left out."""
    baskets = messages.baskets
    columns = {name: messages[name] for name in FIELDS.names or ()}
    columns |= {name: np.diff(columns[name], prepend=0) for name in _DIFFERENCED}
    chunk = {
        "format": FORMAT,
        "items": baskets.items,
        "segments": list(messages.segments),
        "sizes": to_planes(baskets.sizes.astype("<i4")),
        "item_ids": to_planes(baskets.item_ids.astype("<i4")),
        "fields": {name: to_planes(column) for name, column in columns.items() if column.any()},
    }
    return zstandard.compress(msgpack.packb(chunk), level=1)


def decode(data: bytes) -> Messages:
    """Decode what ``encode`` gave."""
    chunk = msgpack.unpackb(zstandard.decompress(data))
    check_format(chunk["format"])
    offsets = offsets_of(from_planes(chunk["sizes"], "<i4"))
    baskets = Baskets(offsets, from_planes(chunk["item_ids"], "<i4"), chunk["items"])
    baskets.check_bounds()
    fields = np.zeros(len(baskets), FIELDS)
    for name, planes in chunk["fields"].items():
        column = from_planes(planes, FIELDS[name])
        fields[name] = column.cumsum() if name in _DIFFERENCED else column
    return Messages(fields, baskets, chunk["segments"])


def check_format(version: int) -> None:
    """Refuse state that a later release wrote."""
    if version != FORMAT:
        raise StateError(
            f"Redis holds state in format {version}, and this release reads {FORMAT}: upgrade it"
        )
