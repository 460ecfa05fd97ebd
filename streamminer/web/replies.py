"""The shapes of the API's replies."""

from functools import partial
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from streamminer.drift.findings import Level
from streamminer.drift.incidents import Alert
from streamminer.pipeline.lookups.answers import Answer, Source
from streamminer.pipeline.state.checkpoint import DriftState
from streamminer.pipeline.state.status import Staleness


class Answers(TypedDict):
    """An answer for each cart, in their order."""

    answers: list[Answer]


class Page(Source):
    """A part of a list. ``names`` has the catalog's names for the items on it."""

    total: int
    names: dict[str, str]


class ListingPage(Page):
    """A part of what is exact for ``min_count`` in so many ``baskets``."""

    baskets: int
    min_count: int


class Rule(TypedDict):
    """A strong rule, with any further measure that was asked for. Infinity is null."""

    antecedent: list[str]
    consequent: list[str]
    count: int
    antecedent_count: int
    consequent_count: int
    baskets: int
    support: float
    confidence: float
    lift: float


class RulesPage(ListingPage):
    """Some rules, and how many pass the filters."""

    rules: list[Rule]


class Itemset(TypedDict):
    """A frequent itemset, with any further measure that was asked for."""

    items: list[str]
    count: int


class ItemsetsPage(ListingPage):
    """Some itemsets, and how many pass the filters."""

    itemsets: list[Itemset]


class Closing(TypedDict):
    """When and how an incident closed."""

    at: str
    after: Level
    summary: str


class Incident(Alert, frozen=True):
    """The drift topic's record that opened an incident, in its present state."""

    closed: Closing | None


class DriftPage(Page):
    """Some incidents, newest first, and how many pass the filters."""

    incidents: list[Incident]


class Segments(TypedDict):
    """The whole feed, then the other segments in order."""

    segments: list[str]


class ModelState(TypedDict):
    """The generation that the model was fitted to, and its age."""

    generation: int
    age_s: float


class Status(TypedDict):
    """How the pipeline is doing. The optional fields come with the first generation."""

    state: Literal["not started", "catching up", "running", "miner silent"]
    stale: Staleness | None
    segment: str
    lag: int
    held_back: bool
    read: int
    gaps: int
    lost: int
    messages: dict[str, int]
    generation: NotRequired[int]
    baskets: NotRequired[int]
    min_count: NotRequired[int]
    raised_from: NotRequired[int | None]
    rules: NotRequired[int]
    window_start: NotRequired[str | None]
    window_end: NotRequired[str | None]
    written_at: NotRequired[str]
    refresh_s: NotRequired[float]
    rerun_s: NotRequired[float]
    drift: NotRequired[DriftState]
    model: NotRequired[ModelState | None]


class Health(TypedDict):
    """The check passed."""

    status: Literal["ok", "ready"]


class Problem(TypedDict):
    """The HTTP status again, and what was wrong."""

    status: int
    message: str


class Error(TypedDict):
    """Every refusal and failure."""

    error: Problem


def error_body(status: int, message: str) -> bytes:
    """Word a refusal or a failure."""
    return msgspec.json.encode(Error(error=Problem(status=status, message=message)))


def as_dicts(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Make a dictionary of each row of some columns."""
    return list(map(dict, map(partial(zip, list(columns)), zip(*columns.values(), strict=True))))
