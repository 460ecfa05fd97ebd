"""Reading back what the miner stores beside the counts. A checkpoint says when that has changed."""

from typing import Any

from streamminer.drift import Trends, stored_incidents
from streamminer.ports import ALL, Store
from streamminer.recommend import Model


def read_segments(store: Store) -> list[str]:
    """Name the segments that have been written: the whole feed, then the others in order."""
    return sorted(store.segments(), key=lambda name: (name != ALL, name))


def read_model(store: Store, segment: str) -> Model | None:
    """Read a segment's recommendation model, if one has been fitted."""
    blob = store.read_blobs(segment, "model").get("model")
    return Model.from_bytes(blob) if blob else None


def read_incidents(store: Store, segment: str) -> list[dict[str, Any]]:
    """Read the open and recently closed incidents, newest first.

    Each is the drift topic's record that opened it, with its present ``state``. Its ``closed`` is
    ``None``, or has the ``at``, ``after`` and ``summary`` of the record that closed it.
    """
    return [each.as_dict() for each in stored_incidents(store.read_blobs(segment, "drift"))]


def read_trends(store: Store, segment: str) -> Trends:
    """Read a segment's samples. They can be tens of megabytes, so keep the answer for a while."""
    return Trends(store.read_blobs(segment, "drift") | store.read_blobs(segment, "samples"))
