"""What requests may ask, and reading that from a query string and a JSON body."""

import codecs
import difflib
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, TypeVar, cast
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta

from streamminer.drift.findings import Kind
from streamminer.drift.periods import Scale
from streamminer.errors import InputError
from streamminer.ports import ALL
from streamminer.settings import FilterSettings
from streamminer.settings.describing import describe
from streamminer.settings.values import about
from streamminer.sources.limits import MAX_BASKET_ITEMS
from streamminer.times import to_us

Query = TypeVar("Query")

MAX_CARTS = 1_000
MAX_PAGE = 10_000
PAGE = 100

_MOST_PATTERNS = 100
_LONGEST_CACHED = 2_000
_Cart = Annotated[tuple[str | int, ...], Meta(max_length=MAX_BASKET_ITEMS)]
_Segment = Annotated[str, Meta(max_length=1_000)] | int
_Names = Annotated[tuple[str, ...], Meta(max_length=_MOST_PATTERNS)]


class Time(int):
    """Microseconds since 1970."""

    @classmethod
    def parse(cls, value: object) -> "Time":
        try:
            return cls(to_us(datetime.fromisoformat(str(value))))
        except ValueError:
            raise ValueError("expected a time such as 2027-01-02 or 2027-01-02T09:15Z") from None


@dataclass(frozen=True, kw_only=True)
class NoQuery:
    """No parameter at all."""


@dataclass(frozen=True, kw_only=True)
class SegmentQuery:
    """One segment."""

    segment: Annotated[_Segment, about("A value of segment_by, or all for the whole feed.")] = ALL


@dataclass(frozen=True, kw_only=True)
class OfferQuery(SegmentQuery):
    """What may be recommended."""

    limit: Annotated[int, Meta(ge=1, le=100), about("How many items to give.")] = 5
    exclude: Annotated[_Cart, about("Items not to give.")] = ()
    category: Annotated[_Names, about("Give only items of these categories of the catalog.")] = ()
    without_category: Annotated[_Names, about("Give no item of these categories.")] = ()


@dataclass(frozen=True, kw_only=True)
class CartQuery(OfferQuery):
    """One cart, in a URL."""

    item: Annotated[_Cart, about("The items in the cart.")] = ()


@dataclass(frozen=True, kw_only=True)
class CartBody(OfferQuery):
    """One cart."""

    items: Annotated[_Cart, about("The items in the cart.")] = ()


@dataclass(frozen=True, kw_only=True)
class BatchBody(OfferQuery):
    """Many carts, answered from one generation."""

    carts: Annotated[tuple[_Cart, ...], Meta(max_length=MAX_CARTS), about("Each cart's items.")]


@dataclass(frozen=True, kw_only=True)
class PageQuery(SegmentQuery):
    """A part of a list."""

    limit: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_PAGE)] | None,
        about(f"How many to give: by default {PAGE}, or all of them as CSV."),
    ] = None
    offset: Annotated[int, Meta(ge=0, le=2**31), about("How many to pass over first.")] = 0

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + (PAGE if self.limit is None else self.limit))


@dataclass(frozen=True, kw_only=True)
class ListingQuery(FilterSettings, PageQuery):
    """Some of the rules or itemsets."""

    q: Annotated[
        str, Meta(max_length=200), about("Words that must each be in an item's code or name.")
    ] = ""
    format: Annotated[Literal["json", "csv"], about("The form of the reply.")] = "json"

    def __post_init__(self) -> None:
        repeated = (len(each) for each in vars(self).values() if isinstance(each, tuple))
        if sum(repeated) > _MOST_PATTERNS:
            raise InputError(f"a query can have at most {_MOST_PATTERNS} filters")

    @property
    def filters(self) -> FilterSettings:
        """The filters, with the search among them."""
        values = {field.name: getattr(self, field.name) for field in fields(FilterSettings)}
        values["with_item"] += tuple(f"*{word}*" for word in self.q.split())
        return FilterSettings(**values)


@dataclass(frozen=True, kw_only=True)
class DriftQuery(PageQuery):
    """Some of the incidents."""

    state: Annotated[Literal["opened", "closed"] | None, about("Their present state.")] = None
    kind: Annotated[Kind | None, about("How the rule changed.")] = None
    period: Annotated[Scale | None, about("The length of the period that was tested.")] = None
    with_item: Annotated[
        _Names, about("An item, or a pattern with * and ?, in the rule or in a related one.")
    ] = ()
    since: Annotated[Time | None, about("The earliest `at`, in UTC unless it names a zone.")] = None


def read_query(kind: type[Query], query_string: bytes, body: bytes | None = None) -> Query:
    """Check and convert a request's parameters. Those in the body win, unless they are null."""
    repeatable = _parameters(cast(type, kind))
    values: dict[str, Any] = {}
    pair_of = _known_pair if len(query_string) <= _LONGEST_CACHED else _pair
    for name, value in map(pair_of, filter(None, query_string.split(b"&"))):
        if name not in values:
            values[name] = [value] if repeatable.get(name) else value
        elif repeatable.get(name):
            values[name].append(value)
        elif values[name] != value and name in repeatable:
            raise InputError(f"{name} can have only one value")
    if body is not None:
        values |= _json_object(body)
    if not values.keys() <= repeatable.keys():
        raise _unknown(min(values.keys() - repeatable.keys())[:60], list(repeatable))
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=_parse)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"{place}: {cause}" if place else cause) from None


@cache
def _parameters(kind: Any) -> dict[str, bool]:
    """Name the parameters, with whether each can be repeated."""
    return {field.name: describe(field).repeatable for field in fields(kind)}


def _pair(part: bytes) -> tuple[str, str]:
    try:
        return parse_qsl(part.decode(), keep_blank_values=True, errors="strict")[0]
    except UnicodeError:
        raise InputError("the query string must be UTF-8, percent-encoded") from None


# Decoding a cart's items anew would take half as long as ranking for it.
_known_pair = lru_cache(10_000)(_pair)


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        values = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError('the body must be a JSON object, such as {"items": ["tea"]}') from None
    return {name: value for name, value in values.items() if value is not None}


def _parse(kind: Any, value: Any) -> Any:
    return kind.parse(value)


def _unknown(name: str, known: list[str]) -> InputError:
    nearest = difflib.get_close_matches(name, known, n=1)
    advice = f"did you mean {nearest[0]}?" if nearest else f"it takes {', '.join(known) or 'none'}"
    return InputError(f"this path has no parameter {name!r}; {advice}")
