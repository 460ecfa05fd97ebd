"""Reading a query from a request's query string and JSON body."""

from dataclasses import fields
from functools import cache, lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl

import msgspec

from streamminer.errors import InputError
from streamminer.settings.describing import describe
from streamminer.settings.hints import did_you_mean
from streamminer.settings.values import parse_value

Query = TypeVar("Query")

_LONGEST_CACHED = 2_000


def read_query(kind: type[Query], query_string: bytes, body: bytes | None = None) -> Query:
    """Check and convert a request's parameters. Those in the body win, unless they are null."""
    repeatable = _repeatable(cast(type, kind))
    values = _from_query_string(query_string, repeatable)
    if body is not None:
        values |= _from_body(body)
    if not values.keys() <= repeatable.keys():
        raise _unknown(min(values.keys() - repeatable.keys())[:60], list(repeatable))
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=parse_value)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"{place}: {cause}" if place else cause) from None


@cache
def _repeatable(kind: Any) -> dict[str, bool]:
    """Name the parameters, with whether each can be repeated."""
    return {field.name: describe(field).repeatable for field in fields(kind)}


def _from_query_string(query_string: bytes, repeatable: dict[str, bool]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    pair_of = _known_pair if len(query_string) <= _LONGEST_CACHED else _pair
    for name, value in map(pair_of, filter(None, query_string.split(b"&"))):
        if name not in values:
            values[name] = [value] if repeatable.get(name) else value
        elif repeatable.get(name):
            values[name].append(value)
        elif values[name] != value and name in repeatable:
            raise InputError(f"{name} can have only one value")
    return values


def _pair(part: bytes) -> tuple[str, str]:
    try:
        return parse_qsl(part.decode(), keep_blank_values=True, errors="strict")[0]
    except UnicodeError:
        raise InputError("the query string must be UTF-8, percent-encoded") from None


# Decoding a cart's items anew would take half as long as ranking for it.
_known_pair = lru_cache(10_000)(_pair)


def _from_body(body: bytes) -> dict[str, Any]:
    try:
        values = msgspec.json.decode(body.decode("utf-8-sig"), type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError('the body must be a JSON object, such as {"items": ["tea"]}') from None
    return {name: value for name, value in values.items() if value is not None}


def _unknown(name: str, known: list[str]) -> InputError:
    advice = did_you_mean(name, known) or f"it takes {', '.join(known) or 'none'}"
    return InputError(f"this path has no parameter {name!r}; {advice}")
