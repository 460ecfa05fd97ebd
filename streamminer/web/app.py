"""The API's routes. Starlette runs the plain functions on threads, where they may wait."""

import time
from typing import Annotated, Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from streamminer.errors import InputError, StreamminerError
from streamminer.itemsets import as_dicts
from streamminer.pipeline.lookups import Lookups, Served, is_unknown, stored_name
from streamminer.pipeline.status import read_status
from streamminer.ports import ALL
from streamminer.sources.limits import MAX_BASKET_ITEMS
from streamminer.web.metrics import StatusMetrics

MAX_BODY_BYTES = 1_000_000

_BAD_REQUESTS = InputError, msgspec.DecodeError, ClientDisconnect


class SegmentQuery(msgspec.Struct, forbid_unknown_fields=True):
    segment: str = ALL


class CartQuery(SegmentQuery):
    items: Annotated[list[str | int], msgspec.Meta(max_length=MAX_BASKET_ITEMS)] = []
    limit: Annotated[int, msgspec.Meta(ge=1, le=100)] = 5


class PageQuery(SegmentQuery):
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 100
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


def create_app(lookups: Lookups) -> Starlette:
    """Build the API over some look-ups, which somebody else keeps up to date."""
    routes = [
        Route("/v1/recommendations", _recommendations, methods=["GET", "POST"]),
        Route("/v1/rules", _rules),
        Route("/v1/status", _status),
        Route("/metrics", _metrics),
        Route("/healthz", _healthy),
        Route("/readyz", _ready),
    ]
    # The handler of Exception only words the answer: the server still logs the traceback.
    errors = *_BAD_REQUESTS, HTTPException, StreamminerError, Exception
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _error))
    app.state.lookups = lookups
    return app


async def _recommendations(request: Request) -> Response:
    fields: dict[str, Any] = dict(request.query_params)
    if fields.pop("item", None) is not None:
        fields["items"] = request.query_params.getlist("item")
    if request.method == "POST":
        fields |= await _json_body(request)
    query = msgspec.convert(fields, CartQuery, strict=False)
    recommend = request.app.state.lookups.recommend
    return _json(
        await run_in_threadpool(recommend, query.items, query.limit, segment=query.segment)
    )


def _rules(request: Request) -> Response:
    query = msgspec.convert(dict(request.query_params), PageQuery, strict=False)
    snapshot = _served(request, query.segment).snapshot
    ordered = snapshot.result.rules.in_order()
    page = as_dicts(ordered[query.offset : query.offset + query.limit].columns())
    about = {name: getattr(snapshot, name) for name in ("segment", "generation", "window_end")}
    return _json({"rules": page, "total": len(ordered), **about})


def _status(request: Request) -> Response:
    return _json(_read_status(request))


def _metrics(request: Request) -> Response:
    text = generate_latest(StatusMetrics(_read_status(request), time.time_ns() // 1_000))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _healthy(_: Request) -> Response:
    return _json({"status": "ok"})


def _ready(request: Request) -> Response:
    _served(request, ALL)
    return _json({"status": "ready"})


def _served(request: Request, segment: str) -> Served:
    lookups: Lookups = request.app.state.lookups
    if found := lookups.served(segment):
        return found
    _check_segment(lookups, segment)
    raise HTTPException(503, "the pipeline has not published yet")


def _read_status(request: Request) -> dict[str, Any]:
    lookups: Lookups = request.app.state.lookups
    query = msgspec.convert(dict(request.query_params), SegmentQuery)
    _check_segment(lookups, query.segment)
    return read_status(lookups.store, stored_name(query.segment), time.time_ns() // 1_000)


def _check_segment(lookups: Lookups, segment: str) -> None:
    if is_unknown(lookups.store, segment):
        raise HTTPException(404, "there is no such segment")


async def _json_body(request: Request) -> dict[str, Any]:
    # Starlette's own limit answers in plain text, not in the shape of every other error.
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes")
    try:
        return msgspec.json.decode(body, type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError('the body must be a JSON object, such as {"items": ["tea"]}') from None


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        refusal = error
    elif isinstance(error, _BAD_REQUESTS):
        refusal = HTTPException(400, str(error))
    elif isinstance(error, StreamminerError):
        refusal = HTTPException(503, str(error))
    else:
        refusal = HTTPException(500)
    status = refusal.status_code
    response = _json({"error": {"status": status, "message": refusal.detail}}, status)
    response.headers.update(refusal.headers or {})
    return response
