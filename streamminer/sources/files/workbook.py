"""A workbook's sheet, as the CSV that it would be saved as."""

import csv
import io
import zipfile
from collections.abc import Iterable
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files.content import Content, check_size, unpacked_limit
from streamminer.sources.files.headers import header_evidence, position
from streamminer.sources.files.receipts import listed
from streamminer.sources.files.tables import as_text
from streamminer.sources.files.text import TITLE_ROWS


def read_sheet(content: Content, settings: FileSettings) -> tuple[Content, str]:
    """Give the cells of the sheet that holds the table, and its name."""
    file = io.BytesIO(content.data)
    try:
        if content.data[:2] == b"PK":
            unpacked_bytes = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            check_size(unpacked_bytes, unpacked_limit(len(content.data)))
            file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            names = _asked(workbook.sheet_names, settings.sheet)
            sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            sheet = _choose([sheet for sheet in sheets if sheet.height], settings)
            text = io.StringIO()
            csv.writer(text).writerows(map(_cells, sheet.to_python(skip_empty_area=False)))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot be read as a workbook ({error}); if it is an archive, unpack it"
        ) from None
    return Content(text.getvalue().encode(), ".csv"), sheet.name


def _asked(names: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return names
    if (at := position(names, wanted)) is None:
        raise InputError(f"has no sheet {wanted}; pass --sheet with one of: {listed(names)}")
    return [names[at]]


def _choose(sheets: list[Any], settings: FileSettings) -> Any:
    if not sheets:
        raise InputError("is empty")
    likely = [sheet for sheet in sheets if _has_header(sheet, settings)] or sheets
    if len(likely) > 1:
        names = listed(sheet.name for sheet in likely)
        raise InputError(f"has several sheets; pass --sheet with one of: {names}")
    return likely[0]


def _has_header(sheet: Any, settings: FileSettings) -> bool:
    rows = sheet.to_python(nrows=TITLE_ROWS)
    return any(header_evidence(_cells(row), settings) > 1 for row in rows)


def _cells(row: Iterable[Any]) -> list[str]:
    return list(map(as_text, row))
