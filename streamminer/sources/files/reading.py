"""From a path or a frame to receipts, within the limits."""

import dataclasses
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.content import Content, read_content
from streamminer.sources.files.json_messages import is_json, split_messages
from streamminer.sources.files.pandas_table import PandasTable
from streamminer.sources.files.receipts import MessageFile, Receipts, listed
from streamminer.sources.files.shapes import read_table
from streamminer.sources.files.tables import Table
from streamminer.sources.files.text import Text
from streamminer.sources.files.text_shapes import as_table, first_full_row, read_text
from streamminer.sources.limits import (
    MAX_BASKET_ITEMS,
    MAX_DISTINCT_ITEMS,
    MAX_NAME_LENGTH,
    MAX_SEGMENTS,
)

_PARQUET = b"PAR1"
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_file(path: str | Path, settings: FileSettings, *, times: bool) -> Receipts | MessageFile:
    """Read a file of any shape and format, or standard input for ``"-"``.

    Unless ``times`` are asked for, none are given, and none can make the reading fail.
    """
    with naming(path):
        content = read_content(path)
        if is_json(content):
            return split_messages(content, settings.encoding)
        notes: list[str] = []
        source = _open(content, settings, notes)
        if isinstance(source, Text):
            receipts = read_text(source, settings, times=times)
            if not (settings.encoding or source.encoding.startswith("utf")):
                notes.append(f"Read as {source.encoding}; if names look wrong, pass --encoding.")
            receipts.notes[:0] = notes
        else:
            receipts = read_table(source, settings, times=times)
            receipts = receipts._replace(baskets=_as_text(receipts.baskets))
        _check(receipts)
        if len(receipts.baskets.item_ids) == len(receipts.baskets) and receipts.baskets.sizes.all():
            receipts.notes.append("Every basket has one item, so there can be no rule.")
        return receipts


def read_frame(frame: Any, settings: FileSettings, *, times: bool = False) -> Receipts:
    """Read a pandas or Polars frame of any shape, and its times if they are asked for."""
    with naming("the data frame"):
        if _is_from(frame, "pandas", "DataFrame"):
            return read_table(PandasTable(frame), settings, times=times)
        from streamminer.sources.files.polars_tables import PolarsTable

        return read_table(PolarsTable(frame), settings, times=times)


def is_frame(value: object) -> bool:
    """Whether a value is a pandas or Polars frame. Neither library is imported to find out."""
    kinds = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("polars", "LazyFrame")
    return any(_is_from(value, library, kind) for library, kind in kinds)


def open_table(path: str | Path) -> Table:
    """Open a file as named columns, whatever they hold."""
    source = _open(read_content(path), FileSettings(), [])
    return as_table(source, first_full_row(source)) if isinstance(source, Text) else source


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put a file's name in front of what is wrong with it."""
    try:
        yield
    except InputError as error:
        name = "standard input" if path == "-" else path
        joint = " " if re.match("(is|has|holds|cannot) ", str(error)) else ": "
        raise InputError(f"{name}{joint}{error}") from None


def _open(content: Content, settings: FileSettings, notes: list[str]) -> Text | Table:
    if content.data[:4] == _PARQUET and (
        content.suffix == ".parquet" or content.data[-4:] == _PARQUET
    ):
        from streamminer.sources.files.polars_tables import PolarsTable

        return PolarsTable.from_parquet(content)
    if content.data[:4] not in _WORKBOOKS:
        return Text(content, settings)
    from streamminer.sources.files.workbook import read_sheet

    cells, sheet = read_sheet(content, settings)
    notes.append(f"Read the sheet {listed([sheet])}.")
    return Text(cells, dataclasses.replace(settings, separator=",", encoding="utf_8"))


def _check(receipts: Receipts) -> None:
    baskets, segments = receipts.baskets, set(receipts.segments or ())
    if not len(baskets):
        raise InputError(" ".join(["holds no baskets.", *receipts.notes]))
    names: list[Any] = [*baskets.items, *segments]
    longest, largest = max(names, key=len, default=""), int(baskets.sizes.argmax())
    for what, size, limit in [
        (f"characters in the name that begins {listed([longest])}", len(longest), MAX_NAME_LENGTH),
        (f"items in basket {largest + 1:,}", baskets.sizes[largest], MAX_BASKET_ITEMS),
        ("distinct items", len(baskets.items), MAX_DISTINCT_ITEMS),
        ("segments", len(segments), MAX_SEGMENTS),
    ]:
        if size > limit:
            raise InputError(
                f"has {size:,} {what}, and the limit is {limit:,}; check how it was read:"
                f" {receipts.notes[0]}"
            )


def _as_text(baskets: Baskets) -> Baskets:
    """A file's items are text, so that Parquet gives what CSV does."""
    return dataclasses.replace(baskets, items=list(map(str, baskets.items)))


def _is_from(value: object, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))
