"""Files of JSON: one message a line, one message in all, or an array of them."""

import json
import re

import msgspec

from streamminer.errors import InputError
from streamminer.sources.files.content import Content
from streamminer.sources.files.receipts import MessageFile

_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_OPENING = re.compile(rb'[^ -~]*[\s\[]*(\{\s*"[^"]*"\s*:|\[\s*["\d])')
_OTHER_SUFFIXES = {".csv", ".tsv"}


def is_json(content: Content) -> bool:
    """Tell JSON by its name or, as on standard input, by how it opens."""
    if content.suffix in _SUFFIXES | _OTHER_SUFFIXES:
        return content.suffix in _SUFFIXES
    return bool(_OPENING.match(content.data[:1024].replace(b"\0", b"")))


def split_messages(content: Content, encoding: str | None) -> MessageFile:
    """Cut a file into messages. A bare array of items stands for a sale of them."""
    data = content.data[:]
    try:
        # A byte that is not UTF-8 stays, so that its message alone is rejected.
        text = data.decode(encoding or json.detect_encoding(data), "surrogateescape")
        data = text.removeprefix("\ufeff").encode(errors="surrogateescape")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot be decoded ({error}); pass --encoding") from None
    messages = list(map(bytes.strip, _whole_document(data) or data.splitlines()))
    numbers = [number for number, message in enumerate(messages, 1) if message]
    if not numbers:
        raise InputError("is empty")
    lines = [b'{"items":%b}' % line if line[:1] == b"[" else line for line in messages if line]
    return MessageFile(lines, numbers)


def _whole_document(data: bytes) -> list[bytes]:
    try:
        if data.lstrip()[:1] != b"[":
            one_message = b"\n" in data.strip() and msgspec.json.decode(data, type=msgspec.Raw)
            return [data] if one_message else []
        parts = list(map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw])))
    except (msgspec.DecodeError, RecursionError):
        return []
    return parts if parts and parts[0][:1] in b"[{" else []
