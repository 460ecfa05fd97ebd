"""Delimited text as rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.content import Content, decode
from streamminer.sources.files.headers import header_evidence

HEAD_ROWS = 200
TITLE_ROWS = 20
"""How far down a header may stand."""
MAX_COLUMNS = 100_000
MAX_LINE_BYTES = 10_000_000

_HEAD_BYTES = 1 << 17
_SEPARATORS = "\t;|,"  # The first wins a tie, since commas also occur in names and numbers.
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_PREAMBLE = re.compile(
    r"(?:[ \t]*(?:@[^\r\n]*|[#%](?: [^\r\n]*)?|\"?sep=.\"?|```\w*)(?:\r\n?|\n))*"
)
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_NUMBERS = re.compile(r"[\d \t]*")


class Text:
    """A text file, of which only the head is decoded until more is asked for."""

    encoding: str
    preamble: str
    """SPMF's ``@`` lines, comments and Excel's ``sep=`` line."""
    sample: list[str]
    """The first lines below the preamble."""
    _start: str

    def __init__(self, content: Content, settings: FileSettings) -> None:
        self.content = content
        self._settings = settings
        data = content.data
        _refuse_long_lines(content)
        # Before an ASCII byte at a multiple of four, no usual encoding is within a character.
        end = next((at for at in range(_HEAD_BYTES, len(data), 4) if data[at] < 0x80), len(data))
        self._look_at(end)
        if len(self.sample) < 2 * TITLE_ROWS and not self._is_whole:
            self._look_at(len(data))
        if not "".join(self.sample).strip():
            raise InputError("is empty")
        self.separator = self._separator()
        self.head = _head(self.sample, self.separator)
        if not self.head:
            raise InputError(
                f"has a cell of over {csv.field_size_limit():,} characters,"
                " or a quote that is not closed"
            )
        if max(map(len, self.head)) > MAX_COLUMNS:
            raise InputError(f"has a row of more than the limit of {MAX_COLUMNS:,} cells")

    @property
    def preamble_lines(self) -> int:
        return len(self.preamble.splitlines())

    @property
    def is_strict(self) -> bool:
        """Whether the head is free of bare carriage returns and of a code fence."""
        head = self._start[:_HEAD_BYTES]
        return not (head.startswith("```") or re.search(r"\r[^\n]", head))

    @cached_property
    def body(self) -> str:
        """All that follows the preamble."""
        text = self._start
        if not self._is_whole:
            text, self.encoding = decode(self.content.data[:], self._settings.encoding)
        return text[len(self.preamble) :].rstrip().removesuffix("\n```")

    def rows(self) -> Iterator[list[str]]:
        """Go through every row. An empty line has no cells."""
        reader = self._reader(strict=False)
        try:
            count = 0
            for count, row in enumerate(reader, 1):  # noqa: B007
                yield row
            if reader.line_num > count:  # Only a quote that is properly closed may span lines.
                reader = self._reader(strict=True)
                for _ in reader:
                    count = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {self.preamble_lines + count + 1:,} has a quote that is not closed,"
                f" or a cell that is too long ({error})"
            ) from None

    def _look_at(self, end: int) -> None:
        self._is_whole = end == len(self.content.data)
        self._start, self.encoding = decode(self.content.data[:end], self._settings.encoding)
        self.preamble = next(_PREAMBLE.finditer(self._start))[0]
        lines = _LINE.finditer(self._start, len(self.preamble))
        self.sample = [line[0] for line in islice(lines, HEAD_ROWS + 1) if line[0].strip() != "```"]
        if len(self.sample) > HEAD_ROWS or not self._is_whole:
            del self.sample[-1:]  # It may be cut short.

    def _reader(self, *, strict: bool) -> Any:
        lines = io.StringIO(self.body, newline=None)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _separator(self) -> str:
        declared = re.search('^"?sep=(.)', self.preamble, re.MULTILINE)
        if asked := self._settings.separator or (declared and declared[1]):
            asked = _NAMED_SEPARATORS.get(asked, asked)
            if len(asked) != 1 or not asked.isascii() or asked in '"\r\n':
                raise InputError("--separator takes one ASCII character, or tab, or space")
            return asked
        sample = "".join(self.sample)
        if present := [separator for separator in _SEPARATORS if separator in sample]:
            return max(present, key=self._fit) if present[1:] else present[0]
        if not re.search(r"\S +\S", sample):
            return ","
        numeric = sum(bool(_NUMBERS.fullmatch(line.rstrip())) for line in self.sample)
        if 2 * numeric > len(self.sample) or self.content.suffix == ".dat":
            return " "
        if self.content.suffix in (".csv", ".tsv"):
            return ","
        raise InputError(
            "has spaces but no other separator; pass --separator space if they part items,"
            " or --separator , if each line is one item"
        )

    def _fit(self, separator: str) -> tuple[bool, int]:
        rows = [row for row in _head(self.sample, separator) if len(row) > 1]
        headed = any(header_evidence(row, self._settings) > 1 for row in rows[:TITLE_ROWS])
        return headed, len(rows)


def _refuse_long_lines(content: Content) -> None:
    """A line past the limit covers a multiple of it, so only the lines there are measured."""
    data, limit, near = content.data, MAX_LINE_BYTES, MAX_LINE_BYTES // 100
    for at in range(limit, len(data), limit):
        if b"\n" in data[at - near : at] and b"\n" in data[at : at + near]:
            continue
        before = (data.rfind(mark, at - limit, at) for mark in (b"\n", b"\r"))
        start = max(at - limit - 1, *before) + 1
        line = data[start : start + limit + 1]
        if len(line) > limit and b"\n" not in line and b"\r" not in line:
            raise InputError(
                f"has a line of more than the limit of {limit:,} bytes, from byte {start:,}"
            )


def _head(lines: list[str], separator: str) -> list[list[str]]:
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error:  # A cell past the reader's limit: the separator may be wrong.
        return []
