"""Tables that Polars holds: its own frames, Parquet files and delimited text."""

import csv
import io
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from streamminer.baskets import Baskets, offsets_of
from streamminer.errors import InputError
from streamminer.kernels import Int64s, Mask
from streamminer.sources.files.content import Content
from streamminer.sources.files.polars_columns import as_column, as_columns, known
from streamminer.sources.files.tables import BLANK, Column, head_rows, stack_marks
from streamminer.sources.files.text import HEAD_ROWS, Text

_UNREADABLE = pl.exceptions.PolarsError, pl.exceptions.PanicException


class PolarsTable:
    """A Polars frame."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, first_row: int = 0) -> None:
        self._frame = frame.lazy()
        head = self._collect(self._frame.head(HEAD_ROWS))
        head = head.head(head_rows(head.width))
        self.names = self.labels = head.columns
        self.head = [
            ["" if cell is None or cell != cell else cell for cell in row] for row in head.rows()
        ]
        self.first_row = first_row
        self._types = head.dtypes

    @classmethod
    def from_parquet(cls, content: Content) -> "PolarsTable":
        return cls(pl.scan_parquet(content.path or content.data[:], glob=False), first_row=1)

    def columns(self, positions: Sequence[int], rough: Collection[int] = ()) -> list[Column]:
        return as_columns(self._select(positions), [at in rough for at in positions])

    def lists(self, position: int) -> Baskets:
        lists = self._select([position])[0]
        lists = lists.arr.to_list() if lists.dtype == pl.Array else lists
        sizes = lists.list.len().fill_null(0)
        items = as_column(lists.filter(sizes > 0).explode())
        item_ids = np.where(items.codes == BLANK, len(items.values), items.codes)
        return Baskets.from_ids(offsets_of(sizes.to_numpy()), item_ids, [*items.values, ""])

    def marks(self, positions: Sequence[int]) -> tuple[Int64s, Int64s, int] | None:
        if not all(
            self._types[at] == pl.Boolean or self._types[at].is_numeric() for at in positions
        ):
            return None
        columns = self._select(positions)
        marked = (each if each.dtype == pl.Boolean else known(each) > 0 for each in columns)
        return stack_marks([each.arg_true().to_numpy() for each in marked], len(columns[0]))

    def empty_lines(self) -> None:
        return None

    def _select(self, positions: Sequence[int]) -> list[pl.Series]:
        frame = self._collect(self._frame.select(pl.nth(list(dict.fromkeys(positions)))))
        return [frame[self.names[at]] for at in positions]

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except _UNREADABLE as error:
            raise InputError(f"cannot be read: {str(error).splitlines()[0]}") from None


class TextTable:
    """The rows of delimited text from ``start`` on."""

    def __init__(self, text: Text, names: list[str], start: int) -> None:
        self.names = self.labels = names
        self.head: list[list[Any]] = [
            (row + [""] * len(names))[: len(names)] for row in text.head[start:] if any(row)
        ]
        self.first_row = text.preamble_lines + start + 1
        self._text = text
        self._start = start

    def columns(self, positions: Sequence[int], rough: Collection[int] = ()) -> list[Column]:
        frame = self._read_directly(positions)
        if frame is None:
            frame = self._read(self._rewritten(), positions, ",", 0)
        series = [frame[str(at)].alias(self.names[at]) for at in positions]
        return as_columns(series, [at in rough for at in positions])

    def lists(self, position: int) -> Baskets:
        raise InputError(f"{self.names[position]} holds text, not lists")

    def marks(self, positions: Sequence[int]) -> None:
        return None

    def empty_lines(self) -> Mask:
        rows = islice(self._text.rows(), self._start, None)
        return np.array([len(row) < 2 and not any(row) for row in rows], np.bool_)

    def _read_directly(self, positions: Sequence[int]) -> pl.DataFrame | None:
        """Leave the parsing to Polars, if the text is the strict CSV that it expects."""
        text, sample = self._text, "".join(self._text.sample)
        if not text.is_strict or f'{text.separator} "' in sample:
            return None
        if text.encoding == "utf_8":
            source = text.content.path or text.content.data[:]
        else:
            source = (text.preamble + text.body).encode()
        try:
            frame = self._read(source, positions, text.separator, self.first_row - 1)
        except _UNREADABLE:
            return None
        return frame if frame["fits"].all() else None

    def _rewritten(self) -> bytes:
        width, strict = len(self.names), io.StringIO()
        writer = csv.writer(strict, lineterminator="\n")
        for at, row in enumerate(islice(self._text.rows(), self._start, None), self.first_row):
            if len(row) > width and any(map(str.strip, row[width:])):
                raise InputError(
                    f"row {at:,} has {len(row)} cells, and the header has {width};"
                    f" put quotes around any cell that holds {self._text.separator!r}"
                )
            writer.writerow(row[:width])
        return strict.getvalue().encode()

    def _read(
        self, source: Path | bytes, positions: Sequence[int], separator: str, skipped_lines: int
    ) -> pl.DataFrame:
        # Polars refuses a cell that a stray separator pushed out only if it reads every column.
        # A spare column catches it otherwise, and takes the empty cell after a trailing separator.
        width = len(self.names)
        spare = len({*positions}) < width or max(map(len, self._text.head)) > width
        query = pl.scan_csv(
            source,
            has_header=False,
            separator=separator,
            skip_lines=skipped_lines,
            schema=dict.fromkeys(map(str, range(width + spare)), pl.String),
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        fits = pl.col(str(width)).is_null() if spare else True
        return query.select(*map(str, {*positions}), fits=fits).collect()
