"""Items and arrays as bytes: versioned msgpack, compressed and checksummed."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from streamminer.baskets import Item
from streamminer.errors import StateError

_VERSION = 1
_MAX_BYTES = 2**30


def pack(items: Sequence[Item], arrays: Sequence[NDArray[Any]], kinds: Sequence[str]) -> bytes:
    """Store each array as the NumPy type of its kind."""
    columns = [array.astype(kind).tobytes() for array, kind in zip(arrays, kinds, strict=True)]
    # JSON holds integers of any size, which msgpack does not.
    body = msgspec.msgpack.encode([json.dumps(list(items)), columns])
    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(body)
    return msgspec.msgpack.encode([_VERSION, packed])


def unpack(blob: bytes, kinds: Sequence[str]) -> tuple[list[Item], list[NDArray[Any]]]:
    """Read what ``pack`` wrote. The caller checks that the arrays fit together."""
    try:
        version, packed = msgspec.msgpack.decode(blob, type=tuple[int, bytes])
        require(version == _VERSION, f"is in format {version}, and this release reads {_VERSION}")
        require(zstandard.frame_content_size(packed) <= _MAX_BYTES)
        body = zstandard.decompress(packed)
        names, columns = msgspec.msgpack.decode(body, type=tuple[str, list[bytes]])
        arrays = [np.frombuffer(*pair).copy() for pair in zip(columns, kinds, strict=True)]
        return msgspec.convert(json.loads(names), list[Item]), arrays
    except (ValueError, msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise _refusal("is damaged") from error


def require(condition: Any, fault: str = "is damaged") -> None:
    """Refuse stored data that does not meet a condition."""
    if not condition:
        raise _refusal(fault)


def _refusal(fault: str) -> StateError:
    return StateError(f"stored recommendation data {fault}; `streamminer reset` starts afresh")
