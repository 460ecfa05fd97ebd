"""Stored state: named msgpack blobs, each of which starts with its format's version."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from streamminer.errors import StateError

VERSION = 1

Stored = TypeVar("Stored")


class Changes(NamedTuple):
    """What to write, as one, so that the stored blobs equal a monitor again."""

    blobs: dict[str, bytes]
    removed: list[str]


def pack(value: object) -> bytes:
    """Encode a blob."""
    return msgspec.msgpack.encode((VERSION, value))


def unpack(blobs: Mapping[str, bytes], prefix: str, kind: type[Stored]) -> Iterator[Stored]:
    """Decode the blobs whose names start with ``prefix``, in the order of their names."""
    for name in sorted(name for name in blobs if name.startswith(prefix)):
        try:
            version, value = msgspec.msgpack.decode(blobs[name], type=tuple[int, msgspec.Raw])
            if version != VERSION:
                raise msgspec.DecodeError(f"its format is {version}, not {VERSION}")
            yield msgspec.msgpack.decode(value, type=kind)
        except msgspec.DecodeError as error:
            raise StateError(
                f"cannot read the drift state {name} ({error}): "
                "run the version that wrote it, or reset the pipeline"
            ) from None
