"""Baskets from whatever a caller has: a file, a data frame or lists."""

import logging
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.settings import FileSettings, ItemSettings, parse
from streamminer.sources.files import MessageFile, Receipts, is_frame, read_file, read_frame
from streamminer.sources.items import ItemRules
from streamminer.window.ledger import Ledger

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(FileSettings, ItemSettings):
    """The keywords of ``read_baskets``."""


def read_baskets(source: Any, **settings: Any) -> Baskets:
    """Read a file of any shape, or a data frame, as baskets.

    Shape and columns are recognised, and logged at level INFO. Where that is not enough, name them
    with ``basket_column``, ``item_column``, ``quantity_column`` and the other file settings.
    """
    parsed = parse(ReadingSettings, settings)
    is_path = isinstance(source, str | PathLike)
    baskets = read_path(source, parsed) if is_path else as_baskets(source, parsed)
    return ItemRules(parsed).apply(baskets)


def as_baskets(source: Any, settings: FileSettings) -> Baskets:
    """Take ``Baskets``, a pandas or Polars frame, or lists."""
    if isinstance(source, Baskets):
        return source
    if isinstance(source, str | PathLike):
        raise InputError("expected baskets, not text or a path; read a file with read_baskets")
    return _noted(read_frame(source, settings)) if is_frame(source) else Baskets.from_lists(source)


def read_path(path: str | Path, settings: FileSettings) -> Baskets:
    """Read a table, or settle a file of messages."""
    content = read_file(path, settings, times=False)
    return (
        _settled(content, path, settings) if isinstance(content, MessageFile) else _noted(content)
    )


def _noted(receipts: Receipts) -> Baskets:
    for note in receipts.notes:
        log.info("%s", note)
    return receipts.baskets


def _settled(file: MessageFile, path: str | Path, settings: FileSettings) -> Baskets:
    from streamminer.sources.message_files import decode_lines

    ledger, skipped = Ledger("stored_ns"), 0
    for decoded in decode_lines(file.lines, settings):
        for rejection in decoded.rejections:
            line = file.line_numbers[rejection.offset]
            raise InputError(f"{path}, line {line}: {rejection.explanation}")
        messages, skipped = decoded.messages, skipped + decoded.skipped
        messages["stored_ns"][:] = messages["offset"]
        ledger.add(messages, messages.baskets, messages["stored_ns"])
    outcomes = ledger.outcomes + Counter(skipped=skipped)
    log.info("Read messages: %s.", ", ".join(f"{n:,} {what}" for what, n in outcomes.items()))
    if not ledger.rows.size:
        raise InputError(f"{path} holds no baskets")
    return ledger.rows.window()
