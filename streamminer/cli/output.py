"""Writing columns as a table, CSV, JSON, Parquet or a workbook."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from streamminer.errors import InputError
from streamminer.itemsets import as_dicts

Columns = dict[str, list[Any]]

_EXTENSIONS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")
_FORMULA_STARTS = tuple("=+-@\t\r")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SHEET_ROWS = 1_048_576


class Output:
    """Where results go, and in which form."""

    def __init__(self, form: str | None, path: Path | None) -> None:
        extension = path.suffix[1:].lower() if path else ""
        if path and not form and extension not in _EXTENSIONS:
            raise InputError(
                f"{path} must end in one of: {', '.join(_EXTENSIONS)}; or pass --format"
            )
        if path and not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        self.form = extension if extension in _EXTENSIONS else form or "table"
        self._path = path

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file, or standard output."""
        if not self._path:
            yield sys.stdout.buffer
            sys.stdout.flush()
            return
        try:
            with self._path.open("wb") as stream:
                yield stream
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None

    def write(self, pages: Iterable[Columns]) -> None:
        """Write at least one page of columns, all with the same names."""
        with self.open() as stream:
            if self.form == "table":
                print_table(_joined(pages), stream)
            elif self.form == "jsonl":
                stream.writelines(
                    msgspec.json.Encoder().encode_lines(as_dicts(each)) for each in pages
                )
            elif self.form == "json":
                stream.write(msgspec.json.encode(as_dicts(_joined(pages))))
            elif self.form == "parquet":
                _write_parquet(_joined(pages), stream)
            elif self.form == "xlsx":
                _write_workbook(_joined(pages), stream)
            else:
                # Excel needs a byte order mark to take a file as UTF-8.
                stream.write(b"\xef\xbb\xbf" if self._path else b"")
                stream.writelines(_delimited(pages, "\t" if self.form == "tsv" else ","))


def print_table(columns: Columns, stream: IO[bytes]) -> None:
    """Lay columns out for a person, with users' text as plain text."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, values in columns.items():
        numeric = all(str(value)[:1].isdigit() and not isinstance(value, tuple) for value in values)
        table.add_column(
            name, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    text = io.StringIO()
    terminal = stream.isatty()
    Console(file=text, force_terminal=terminal, width=None if terminal else 200).print(table)
    stream.write(text.getvalue().encode())


def printable(value: object) -> str:
    """Make text safe to show on a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", str(value))


def _joined(pages: Iterable[Columns]) -> Columns:
    columns: Columns = {}
    for page in pages:
        for name, values in page.items():
            columns.setdefault(name, []).extend(values)
    return columns


def _cell(value: Any) -> Any:
    return " + ".join(map(str, value)) if isinstance(value, tuple) else value


def _not_a_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _delimited(pages: Iterable[Columns], separator: str) -> Iterator[bytes]:
    for number, page in enumerate(pages):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
        writer.writerows([] if number else [page])
        cells = (map(_not_a_formula, map(_cell, values)) for values in page.values())
        writer.writerows(zip(*cells, strict=True))
        yield text.getvalue().encode()


def _write_parquet(columns: Columns, stream: IO[bytes]) -> None:
    import polars as pl

    pl.DataFrame(columns).write_parquet(stream)


def _write_workbook(columns: Columns, stream: IO[bytes]) -> None:
    import xlsxwriter

    rows = list(zip(*columns.values(), strict=True))
    if len(rows) >= _SHEET_ROWS:
        raise InputError(f"{len(rows):,} rows do not fit a sheet: write .csv or .parquet")
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(stream, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, list(columns), workbook.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, list(map(_cell, row)))
        sheet.freeze_panes(1, 0)
        sheet.autofit()
