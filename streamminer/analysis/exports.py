"""Columns as a Polars frame, or as a CSV, JSON, Parquet or Excel file."""

import codecs
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec
import numpy as np

from streamminer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

Columns = Mapping[str, Any]
"""A list or an array for each name."""

FORMS = "csv", "tsv", "jsonl", "json", "parquet", "xlsx"
SIDES = "antecedent", "consequent", "items"
"""The columns that hold tuples of items."""

_SHEET_ROWS = 1_048_575
_SLOW_ROWS = 50_000
_SHOWN_AS = {"support": "0.00%", "confidence": "0.0%", "lift": "0.00"}


def form_of(path: Path, otherwise: str | None = None) -> str:
    """Tell a file's form from its extension, and check that it has a folder to go in."""
    form = extension if (extension := path.suffix[1:].lower()) in FORMS else otherwise
    if not form:
        raise InputError(f"{path} must end in one of: {', '.join(FORMS)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    return form


def check_fits(rows: int, form: str) -> None:
    """Refuse more rows than a form holds, before any file is touched."""
    if form == "xlsx" and rows > _SHEET_ROWS:
        raise InputError(f"{rows:,} rows do not fit a sheet: write .csv or .parquet, or set top")
    if form == "xlsx" and rows > _SLOW_ROWS:
        log.info("Writing %s rows to a workbook; .csv and .parquet are far quicker.", f"{rows:,}")


@contextmanager
def creating(path: Path, form: str) -> Iterator[IO[bytes]]:
    """Open a file for writing."""
    try:
        with path.open("wb") as stream:
            # Excel needs a byte order mark to take a file as UTF-8.
            stream.write(codecs.BOM_UTF8 if form in ("csv", "tsv") else b"")
            yield stream
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_pages(pages: Iterable[Columns], form: str, stream: IO[bytes]) -> None:
    """Write at least one page of columns, all with the same names."""
    if form == "jsonl":
        stream.writelines(msgspec.json.Encoder().encode_lines(_records(page)) for page in pages)
    elif form == "json":
        stream.write(msgspec.json.encode([*chain.from_iterable(map(_records, pages))]))
    elif form == "parquet":
        as_polars(pages).write_parquet(stream)
    elif form == "xlsx":
        _write_workbook(pages, stream)
    else:
        stream.writelines(_delimited(pages, "\t" if form == "tsv" else ","))


def as_polars(pages: Iterable[Columns]) -> "pl.DataFrame":
    """Make a frame, in which a side is a list: of integers if all items are, or else of text."""
    import polars as pl

    frames = [
        pl.DataFrame({name: _lists(each) if name in SIDES else each for name, each in page.items()})
        for page in pages
    ]
    return pl.concat(frames, how="vertical_relaxed")


def as_lists(columns: Columns) -> dict[str, list[Any]]:
    """Give every cell as a Python value."""
    return {
        name: values.tolist() if isinstance(values, np.ndarray) else values
        for name, values in columns.items()
    }


def cell(value: Any) -> Any:
    """Write a side as text, and leave anything else as it is."""
    return " + ".join(map(str, value)) if isinstance(value, tuple) else value


def _records(page: Columns) -> list[Any]:
    fields = {f"field{at}": name for at, name in enumerate(page)}
    record = msgspec.defstruct("Record", list(fields), rename=fields, gc=False)
    return list(map(record, *as_lists(page).values()))


def _lists(sides: list[tuple[Any, ...]]) -> "pl.Series":
    import polars as pl

    items = list(chain.from_iterable(sides))
    kinds = set(map(type, items))
    if kinds == {int} and -(2**63) <= min(items) <= max(items) < 2**63:
        flat = pl.Series(items, dtype=pl.Int64)
    else:
        flat = pl.Series(items if kinds == {str} else list(map(str, items)), dtype=pl.String)
    sizes = np.fromiter(map(len, sides), np.int64, len(sides))
    frame = pl.DataFrame({"row": np.arange(len(sides)).repeat(sizes), "item": flat})
    lists = frame.set_sorted("row").group_by("row", maintain_order=True).agg("item")["item"]
    if sizes.all():
        return lists
    empty = pl.Series([[]], dtype=lists.dtype)
    return lists.append(empty).gather(np.where(sizes > 0, (sizes > 0).cumsum() - 1, -1))


def _delimited(pages: Iterable[Columns], separator: str) -> Iterator[bytes]:
    import polars as pl

    for number, page in enumerate(pages):
        frame = as_polars([page])
        sides = pl.col(name for name in page if name in SIDES)
        frame = frame.with_columns(sides.cast(pl.List(pl.String)).list.join(" + "))
        # A spreadsheet takes whatever starts like this for a formula.
        frame = frame.with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0"))
        text = frame.write_csv(
            include_header=not number, separator=separator, line_terminator="\r\n"
        )
        yield text.encode()


def _write_workbook(pages: Iterable[Columns], stream: IO[bytes]) -> None:
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with xlsxwriter.Workbook(stream, options) as workbook:
        sheet, number = workbook.add_worksheet(), 0
        for page in map(as_lists, pages):
            if not number:
                bold = workbook.add_format({"bold": True, "align": "center", "bottom": 1})
                sheet.write_row(0, 0, list(page), bold)
                for at, name in enumerate(page):
                    width = 75 if name == "summary" else 25 if name in SIDES else len(name) + 5
                    shown = workbook.add_format({"num_format": _SHOWN_AS.get(name, "General")})
                    sheet.set_column(at, at, width, shown)
            for row in zip(*page.values(), strict=True):
                number += 1
                sheet.write_row(
                    number, 0, ["inf" if each == np.inf else cell(each) for each in row]
                )
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, number, len(page) - 1)
