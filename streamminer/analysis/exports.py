"""Columns as a CSV, JSON, Parquet or Excel file."""

import codecs
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from streamminer.analysis.columns import SIDES, Columns, as_lists, as_polars, cell
from streamminer.errors import InputError

log = logging.getLogger(__name__)

FORMS = "csv", "tsv", "jsonl", "json", "parquet", "xlsx"
EXCEL_MARK = codecs.BOM_UTF8
"""Excel takes delimited text as UTF-8 only after this."""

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
    """Open a file for writing. An earlier one is left alone until the new contents are whole."""
    try:
        with tempfile.TemporaryFile() as draft:
            draft.write(EXCEL_MARK if form in ("csv", "tsv") else b"")
            yield draft
            draft.seek(0)
            # Unlike a rename, a copy keeps the owner and links, and suits a pipe or /dev/stdout.
            with path.open("wb") as stream:
                shutil.copyfileobj(draft, stream)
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
        stream.writelines(delimited(pages, "\t" if form == "tsv" else ","))


def delimited(pages: Iterable[Columns], separator: str) -> Iterator[bytes]:
    """Give CSV or the like a page at a time, so that a long file takes little memory."""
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


def _records(page: Columns) -> list[Any]:
    """Make a struct of each row, which encodes as a dictionary would and is quicker to make."""
    fields = {f"field{at}": name for at, name in enumerate(page)}
    record = msgspec.defstruct("Record", list(fields), rename=fields, gc=False)
    return list(map(record, *as_lists(page).values()))


def _write_workbook(pages: Iterable[Columns], stream: IO[bytes]) -> None:
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with xlsxwriter.Workbook(stream, options) as workbook:
        sheet, last_row = workbook.add_worksheet(), 0
        for page in map(as_lists, pages):
            if not last_row:
                _write_header(workbook, sheet, list(page))
            for row in zip(*page.values(), strict=True):
                last_row += 1
                cells = ["inf" if each == np.inf else cell(each) for each in row]
                sheet.write_row(last_row, 0, cells)
        sheet.autofilter(0, 0, last_row, len(page) - 1)


def _write_header(workbook: Any, sheet: Any, names: list[str]) -> None:
    bold = workbook.add_format({"bold": True, "align": "center", "bottom": 1})
    sheet.write_row(0, 0, names, bold)
    sheet.freeze_panes(1, 0)
    for at, name in enumerate(names):
        width = 75 if name == "summary" else 25 if name in SIDES else len(name) + 5
        shown = workbook.add_format({"num_format": _SHOWN_AS.get(name, "General")})
        sheet.set_column(at, at, width, shown)
