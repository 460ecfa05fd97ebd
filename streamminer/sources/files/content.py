"""The bytes of a file or of standard input, unpacked."""

import gzip
import io
import mmap
import sys
import zlib
from pathlib import Path
from typing import IO, NamedTuple

from streamminer.errors import InputError

MAX_BYTES = 4 << 30
MAX_PACKING = 100
"""How many times its size a compressed file may unpack to, once past ``ALWAYS_UNPACKED_BYTES``."""
ALWAYS_UNPACKED_BYTES = 256 << 20

_STEP_BYTES = 1 << 22


class Content(NamedTuple):
    """A file's bytes, and what its name says about them."""

    data: bytes | mmap.mmap
    suffix: str = ""
    path: Path | None = None
    """A file that holds exactly ``data``, which Polars can then map instead of copying."""


def read_content(path: str | Path) -> Content:
    """Get a file's bytes, or those of standard input for ``"-"``."""
    try:
        content = Content(_read(sys.stdin.buffer)) if path == "-" else _open(Path(path))
        if content.data[:2] != b"\x1f\x8b":
            return content
        with gzip.open(io.BytesIO(content.data)) as unpacked:
            return Content(_read(unpacked, unpacked_limit(len(content.data))), content.suffix)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def unpacked_limit(packed_bytes: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return min(MAX_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_PACKING * packed_bytes))


def check_size(size_bytes: int, limit_bytes: int = MAX_BYTES) -> None:
    """Refuse content past a limit."""
    if size_bytes > limit_bytes:
        advice = "split it" if limit_bytes == MAX_BYTES else "unpack it, or save it as CSV"
        raise InputError(f"holds more than the limit of {limit_bytes >> 20:,} MiB; {advice}")


def _open(path: Path) -> Content:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with path.open("rb") as file:
        size_bytes = path.stat().st_size
        check_size(size_bytes)
        if size_bytes < _STEP_BYTES:  # Pipes too, which cannot be mapped.
            return Content(_read(file), suffix)
        return Content(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), suffix, path)


def _read(file: IO[bytes] | gzip.GzipFile, limit_bytes: int = MAX_BYTES) -> bytes:
    data = io.BytesIO()
    while data.write(file.read(_STEP_BYTES)):
        check_size(data.tell(), limit_bytes)
    return data.getvalue()
