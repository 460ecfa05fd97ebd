"""What requests may ask."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from streamminer.drift.findings import Kind
from streamminer.drift.periods import Scale
from streamminer.errors import InputError
from streamminer.ports import ALL
from streamminer.settings import FilterSettings
from streamminer.settings.values import about
from streamminer.sources.limits import MAX_BASKET_ITEMS
from streamminer.times import to_us

MAX_CARTS = 1_000
MAX_PAGE = 10_000
PAGE = 100

_MOST_PATTERNS = 100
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
