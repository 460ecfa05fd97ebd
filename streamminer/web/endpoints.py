"""What each path answers. A function's annotations are what it parses and what OpenAPI says."""

import time
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple, cast

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from streamminer.analysis.columns import SIDES
from streamminer.analysis.exports import EXCEL_MARK, delimited
from streamminer.catalog import any_of
from streamminer.pipeline.lookups import Lookups, is_unknown, stored_name
from streamminer.pipeline.lookups.answers import Answer
from streamminer.pipeline.lookups.kept import Kind
from streamminer.pipeline.state.status import read_status
from streamminer.web import queries, replies
from streamminer.web.metrics import StatusMetrics


def recommend(lookups: Lookups, query: queries.CartQuery) -> Answer:
    """Recommend items for a cart."""
    return _answers(lookups, [query.item], query)[0]


def recommend_posted(lookups: Lookups, query: queries.CartBody) -> Answer:
    """Recommend items for a cart given as JSON."""
    return _answers(lookups, [query.items], query)[0]


def recommend_many(lookups: Lookups, query: queries.BatchBody) -> replies.Answers:
    """Recommend items for each of many carts."""
    return {"answers": _answers(lookups, query.carts, query)}


def rules(lookups: Lookups, query: queries.ListingQuery) -> replies.RulesPage:
    """List the strong rules, the most interesting first."""
    return cast(replies.RulesPage, _listing(lookups, "rules", query))


def itemsets(lookups: Lookups, query: queries.ListingQuery) -> replies.ItemsetsPage:
    """List the frequent itemsets, the commonest first."""
    return cast(replies.ItemsetsPage, _listing(lookups, "itemsets", query))


def drift(lookups: Lookups, query: queries.DriftQuery) -> replies.DriftPage:
    """List the open and recently closed drift incidents, newest first."""
    incidents, source = lookups.dated_incidents(_segment(lookups, query))
    passing: list[Any] = [each for each in incidents if _passes(lookups, each, query)]
    page = passing[query.page]
    names = _names(lookups, (item for each in page for item in _items_of(each)))
    return {"incidents": page, "total": len(passing), "names": names, **source}


def segments(lookups: Lookups, _: queries.NoQuery) -> replies.Segments:
    """Name the segments."""
    return {"segments": lookups.segments()}


def status(lookups: Lookups, query: queries.SegmentQuery) -> replies.Status:
    """Tell how the pipeline is doing, from Redis."""
    name = stored_name(_segment(lookups, query))
    return cast(replies.Status, read_status(lookups.store, name, time.time_ns() // 1_000))


def metrics(lookups: Lookups, query: queries.SegmentQuery) -> Response:
    """Give the status as Prometheus metrics."""
    text = generate_latest(StatusMetrics(dict(status(lookups, query)), time.time_ns() // 1_000))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def healthy(_: Lookups, __: queries.NoQuery) -> replies.Health:
    """Answer while the process serves."""
    return {"status": "ok"}


def ready(lookups: Lookups, _: queries.NoQuery) -> replies.Health:
    """Answer once look-ups can be answered from memory, even while Redis is away."""
    if not lookups.ready:
        raise HTTPException(503, "not ready")
    return {"status": "ready"}


def _never(_: Lookups, __: Any) -> bool:
    return False


def _always(_: Lookups, __: Any) -> bool:
    return True


def _until_loaded(lookups: Lookups, query: queries.SegmentQuery) -> bool:
    return lookups.would_wait(str(query.segment))


class Endpoint(NamedTuple):
    """A path and a method. Only a request that ``waits`` is handed to a thread."""

    method: str
    path: str
    answer: Callable[[Lookups, Any], object]
    waits: Callable[[Lookups, Any], bool] = _always

    @property
    def types(self) -> tuple[Any, Any]:
        """Those of the query and of the reply."""
        _, query, reply = self.answer.__annotations__.values()
        return query, reply


ENDPOINTS = (
    Endpoint("GET", "/v1/recommendations", recommend, _until_loaded),
    Endpoint("POST", "/v1/recommendations", recommend_posted, _until_loaded),
    Endpoint("POST", "/v1/recommendations/batch", recommend_many),
    Endpoint("GET", "/v1/rules", rules),
    Endpoint("GET", "/v1/itemsets", itemsets),
    Endpoint("GET", "/v1/drift", drift),
    Endpoint("GET", "/v1/segments", segments),
    Endpoint("GET", "/v1/status", status),
    Endpoint("GET", "/metrics", metrics),
    Endpoint("GET", "/healthz", healthy, _never),
    Endpoint("GET", "/readyz", ready, _never),
)


def _answers(lookups: Lookups, carts: Iterable[Any], query: queries.OfferQuery) -> list[Answer]:
    return lookups.recommend_many(
        carts,
        query.limit,
        str(query.segment),
        query.exclude,
        query.category,
        query.without_category,
    )


def _segment(lookups: Lookups, query: queries.SegmentQuery) -> str:
    segment = str(query.segment)
    if not lookups.source(segment) and is_unknown(lookups.store, segment):
        raise HTTPException(404, "there is no such segment; /v1/segments names them")
    return segment


def _listing(lookups: Lookups, kind: Kind, query: queries.ListingQuery) -> object:
    found, source = lookups.listing(_segment(lookups, query), kind, query.filters)
    if query.format == "csv":
        rows = found[query.offset :] if query.limit is None else found[query.page]
        headers = {"Content-Disposition": f'attachment; filename="{kind}.csv"'}
        parts = chain([EXCEL_MARK], delimited(rows.column_pages("csv"), ","))
        return StreamingResponse(parts, 200, headers, "text/csv")
    columns = found[query.page].columns()
    items = (item for name in SIDES for side in columns.get(name, ()) for item in side)
    about = {"baskets": found.n_baskets, "min_count": found.min_count, **source}
    return {
        kind: replies.as_dicts(columns),
        "total": len(found),
        "names": _names(lookups, items),
        **about,
    }


def _names(lookups: Lookups, items: Iterable[str]) -> dict[str, str]:
    names = ((item, lookups.items.catalog.name(item)) for item in dict.fromkeys(map(str, items)))
    return {item: name for item, name in names if name != item}


def _items_of(incident: dict[str, Any]) -> set[str]:
    moved = incident, *incident["related"]
    return {item for rule in moved for item in (*rule["antecedent"], *rule["consequent"])}


def _passes(lookups: Lookups, incident: dict[str, Any], query: queries.DriftQuery) -> bool:
    wanted = {"state": query.state, "kind": query.kind, "period": query.period}
    if any(value and incident[name] != value for name, value in wanted.items()):
        return False
    if query.since is not None and queries.Time.parse(incident["at"]) < query.since:
        return False
    items = _items_of(incident) if query.with_item else ()
    labels = [label for item in items for label in lookups.items.catalog.labels(item)]
    return all(any(map(any_of([pattern]).match, labels)) for pattern in query.with_item)
