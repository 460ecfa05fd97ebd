"""From a record's bytes to a document, whichever encoding it has."""

import codecs
from collections.abc import Callable, Sequence
from itertools import chain
from operator import call, itemgetter
from typing import Any

import msgspec
import numpy as np

from streamminer.errors import InputError
from streamminer.sources.feed.registry import HEADER_BYTES, Registry
from streamminer.sources.feed.scalars import lengths
from streamminer.sources.feed.verdicts import Verdicts
from streamminer.sources.limits import MAX_CONTAINERS, MAX_MESSAGE_BYTES, MAX_NESTING

_MSGPACK_MAPS = {*range(0x80, 0x90), 0xDE, 0xDF}
_MSGPACK_OPENERS = {*_MSGPACK_MAPS, *range(0x90, 0xA0), 0xDC, 0xDD}
_NOT_OPENERS = bytes(set(range(256)) - {*b"[{", *_MSGPACK_OPENERS})
_NOT_JSON_OPENERS = bytes(set(range(256)) - {*b"[{"})
_FRAMED = 0  # The first byte of a message that names a schema.

_TOO_LONG = f"The message is over {MAX_MESSAGE_BYTES:,} bytes long."
_TOO_MANY = f"The message holds over {MAX_CONTAINERS:,} lists and objects."
_TOO_DEEP = f"The message is nested over {MAX_NESTING} levels deep."


class Parser:
    """Parses every encoding as one type. A message's first byte tells which it has."""

    def __init__(self, document: Any, registry_url: str | None) -> None:
        self._registry = Registry(registry_url) if registry_url else None
        self._typed = self._by_first_byte(document)
        self._untyped = self._by_first_byte(Any)

    def parse(self, values: Sequence[bytes | None], verdicts: Verdicts) -> list[Any]:
        """Give a document for each value, with ``None`` for one that has dropped out."""
        if self._registry:
            self._registry.forget_refusals()
        usable = self._within_limits(values, verdicts)
        parsers = map(self._typed.__getitem__, map(itemgetter(0), usable))
        parsing = map(call, parsers, usable)
        documents: list[Any] = []
        while len(documents) < len(usable):
            try:
                documents.extend(parsing)  # After an error, it goes on with the next value.
            except (ValueError, OverflowError, RecursionError) as error:
                row = len(documents)
                verdicts.reject([row], "unreadable", _explanation(usable[row], error))
                documents.append(None)
        return documents

    def _by_first_byte(self, document: Any) -> list[Callable[[bytes], Any]]:
        json = msgspec.json.Decoder(document).decode
        msgpack = msgspec.msgpack.Decoder(document).decode
        parsers: list[Any] = [msgpack if byte in _MSGPACK_MAPS else json for byte in range(256)]
        parsers[codecs.BOM_UTF8[0]] = lambda value: json(value.removeprefix(codecs.BOM_UTF8))

        def framed(value: bytes) -> Any:
            payload = self._registry.unframe(value) if self._registry else _framed_json(value)
            return (msgpack if payload and payload[0] in _MSGPACK_MAPS else json)(payload)

        parsers[_FRAMED] = framed
        return parsers

    def _within_limits(self, values: Sequence[bytes | None], verdicts: Verdicts) -> list[bytes]:
        """Blank out tombstones, and what is too large to parse."""
        usable: list[Any] = list(values) if all(values) else [value or b"" for value in values]
        sizes = lengths(usable)
        verdicts.skip([row for row in np.flatnonzero(sizes == 0).tolist() if values[row] is None])
        verdicts.reject(sizes == 0, "unreadable", "The message is empty.")
        verdicts.reject(sizes > MAX_MESSAGE_BYTES, "too_large", _TOO_LONG)
        for row in np.flatnonzero(verdicts.kept & (sizes > MAX_NESTING)).tolist():
            value = usable[row]
            # A level takes a byte in msgpack, and two in JSON.
            has_room = len(value) > 2 * MAX_NESTING or value[0] in _MSGPACK_MAPS
            if has_room and (excess := self._excess(value)):
                verdicts.reject([row], "too_large", excess)
        for row in verdicts.dropped():
            usable[row] = b"null"
        return usable

    def _excess(self, value: bytes) -> str | None:
        is_json = value[0] != _FRAMED and value[0] not in _MSGPACK_MAPS
        openers = len(value.translate(None, _NOT_JSON_OPENERS if is_json else _NOT_OPENERS))
        if openers > MAX_CONTAINERS:
            return _TOO_MANY
        return _TOO_DEEP if openers > MAX_NESTING and self._too_deep(value) else None

    def _too_deep(self, value: bytes) -> bool:
        try:
            level = [self._untyped[value[0]](value)]
        except (ValueError, OverflowError, RecursionError) as error:
            return isinstance(error, RecursionError)
        for _ in range(MAX_NESTING):
            inner = chain.from_iterable(v.values() if type(v) is dict else v for v in level)
            if not (level := [v for v in inner if type(v) is dict or type(v) is list]):
                return False
        return True


def _framed_json(value: bytes) -> bytes:
    """Take the header off a JSON Schema message, which can be read without its schema."""
    if value[HEADER_BYTES : HEADER_BYTES + 1] != b"{":
        raise InputError("The message starts with a zero byte: for Avro, set schema_registry.")
    return value[HEADER_BYTES:]


def _explanation(value: bytes, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    encoding = "msgpack" if value[0] in _MSGPACK_MAPS else "JSON"
    # msgspec's own errors give positions and types, and never the body.
    cause = str(error) if isinstance(error, msgspec.DecodeError) else "a value is malformed"
    return f"The message cannot be read as {encoding} ({cause.replace('`', '')})."
