"""The bytes of a file or of standard input, unpacked."""

import gzip
import io
import math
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
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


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


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Give the text that some bytes hold, and the name of its encoding."""
    from charset_normalizer import from_bytes

    # With next to no text to judge, it takes the first encoding that fits: UTF-8 however odd.
    match = from_bytes(
        data,
        cp_isolation=[encoding] if encoding else _USUAL_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; pass --encoding"
            " (such as cp1251 or utf-16-le), or save it as CSV in UTF-8"
        )
    return str(match), match.encoding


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
