"""The API's routes."""

import time
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamminer.errors import InputError, UnavailableError
from streamminer.interest import most_interesting_first
from streamminer.itemsets import as_dicts
from streamminer.pipeline.lookups import Lookups, Served
from streamminer.pipeline.status import read_status
from streamminer.ports import ALL

Query = TypeVar("Query")


class CartQuery(msgspec.Struct):
    items: list[str | int] = []
    limit: Annotated[int, msgspec.Meta(ge=1, le=100)] = 5
    segment: str = ALL


class PageQuery(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 100
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    segment: str = ALL


def create_app(lookups: Lookups) -> Starlette:
    """Build the API over some look-ups, which somebody else keeps up to date."""

    async def served(segment: str) -> Served:
        if found := await run_in_threadpool(lookups.served, segment):
            return found
        if segment == ALL:
            raise HTTPException(503, "the pipeline has not published yet")
        raise HTTPException(404, "there is no such segment")

    async def recommendations(request: Request) -> Response:
        fields: dict[str, Any] = {
            **request.query_params,
            "items": request.query_params.getlist("item"),
        }
        if request.method == "POST":
            fields |= msgspec.json.decode(await request.body(), type=dict)
        query = msgspec.convert(fields, CartQuery, strict=False)
        return _json(lookups.recommend(await served(query.segment), query.items, query.limit))

    async def rules(request: Request) -> Response:
        query = msgspec.convert(dict(request.query_params), PageQuery, strict=False)
        snapshot = (await served(query.segment)).snapshot
        ordered = most_interesting_first(snapshot.result.rules)
        page = as_dicts(ordered[query.offset : query.offset + query.limit].columns())
        about = {"segment": snapshot.segment, "generation": snapshot.generation}
        return _json({"rules": page, "total": len(ordered), **about})

    def status(request: Request) -> Response:
        segment = request.query_params.get("segment", ALL)
        return _json(read_status(lookups.store, segment, time.time_ns() // 1_000))

    async def healthy(_: Request) -> Response:
        return _json({"status": "ok"})

    async def ready(_: Request) -> Response:
        await served(ALL)
        return _json({"status": "ready"})

    routes = [
        Route("/v1/recommendations", recommendations, methods=["GET", "POST"]),
        Route("/v1/rules", rules),
        Route("/v1/status", status),
        Route("/healthz", healthy),
        Route("/readyz", ready),
    ]
    errors = (HTTPException, InputError, UnavailableError, msgspec.DecodeError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _error))


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _error(_: Request, error: Exception) -> Response:
    status, message = (503 if isinstance(error, UnavailableError) else 400), str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    return _json({"error": {"status": status, "message": message}}, status)
