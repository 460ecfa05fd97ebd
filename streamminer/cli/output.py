"""Where a command's results go: a table, standard output or a file."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from streamminer.analysis.columns import Columns
from streamminer.analysis.display import as_text, printable
from streamminer.analysis.exports import creating, form_of, write_pages

__all__ = ["Columns", "Output", "print_table", "printable"]

log = logging.getLogger(__name__)


class Output:
    """Where results go, and in which form."""

    def __init__(self, form: str | None, path: Path | None) -> None:
        self.form = form_of(path, form) if path else form or "table"
        self._path = path

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the file, or standard output."""
        if self._path:
            with creating(self._path, self.form) as stream:
                yield stream
            log.info("Wrote %s.", self._path)
        else:
            yield sys.stdout.buffer
            sys.stdout.flush()

    def write(self, pages: Iterable[Columns]) -> None:
        """Write at least one page of columns, all with the same names."""
        with self.open() as stream:
            if self.form == "table":
                for page in pages:
                    print_table(page, stream)
            else:
                write_pages(pages, self.form, stream)


def print_table(columns: Columns, stream: IO[bytes]) -> None:
    """Lay columns out for a person, with users' text as plain text."""
    terminal = stream.isatty()
    stream.write(as_text(columns, terminal=terminal, width=None if terminal else 200).encode())
