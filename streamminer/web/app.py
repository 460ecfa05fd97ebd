"""The application: the endpoints and the dashboard, behind one guard and one error shape."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from streamminer.errors import InputError, StreamminerError
from streamminer.pipeline.lookups import Lookups
from streamminer.web import dashboard
from streamminer.web.endpoints import ENDPOINTS, Endpoint
from streamminer.web.openapi import openapi
from streamminer.web.queries import read_query

MAX_BODY_BYTES = 1_000_000

_BAD_REQUESTS = InputError, msgspec.DecodeError, ClientDisconnect
_LOOPBACK = rb"(?:(?:[\w-]+\.)*localhost\.?|127(?:\.\d{1,3}){3}|\[::1\])(?::\d+)?"
_LOCAL = {
    b"host": re.compile(_LOOPBACK, re.IGNORECASE),
    b"origin": re.compile(rb"https?://" + _LOOPBACK, re.IGNORECASE),
}
_FOREIGN = (
    "this API listens on a loopback address, so the Host and Origin headers must name localhost "
    "or such an address; to serve other names, set host"
)


def create_app(lookups: Lookups, *, local: bool = True) -> ASGIApp:
    """Build the API over some look-ups, which somebody else keeps up to date.

    A ``local`` one refuses other sites, which could otherwise point their own name at 127.0.0.1
    and read it through the user's browser.
    """
    paths = defaultdict[str, list[Endpoint]](list)
    for endpoint in ENDPOINTS:
        paths[endpoint.path].append(endpoint)
    described = cache(openapi)
    routes = [
        *(_route(lookups, path, endpoints) for path, endpoints in paths.items()),
        Route("/openapi.json", lambda _: _json(described())),
        *dashboard.routes(lookups),
    ]
    # The handler of Exception only words the answer: the server still logs the traceback.
    errors = *_BAD_REQUESTS, HTTPException, StreamminerError, Exception
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _error))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        chosen = _refusal(HTTPException(403, _FOREIGN)) if _is_foreign(scope) else app
        await chosen(scope, receive, send)

    return guarded if local else app


def _is_foreign(scope: Scope) -> bool:
    headers = scope.get("headers", ())
    return any(name in _LOCAL and not _LOCAL[name].fullmatch(value) for name, value in headers)


def _route(lookups: Lookups, path: str, endpoints: Iterable[Endpoint]) -> Route:
    by_method = {each.method: (each, each.types[0]) for each in endpoints}

    async def respond(request: Request) -> Response:
        posted = request.method == "POST"
        endpoint, kind = by_method["POST" if posted else "GET"]
        body = await _body(request) if posted else None
        query = read_query(kind, request.scope["query_string"], body)
        if endpoint.waits(lookups, query):
            return await run_in_threadpool(lambda: _json(endpoint.answer(lookups, query)))
        return _json(endpoint.answer(lookups, query))

    return Route(path, respond, methods=list(by_method))


async def _body(request: Request) -> bytes:
    # Starlette's own limit answers in plain text, not in the shape of every other error.
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes")
    return bytes(body)


def _json(content: object, status: int = 200) -> Response:
    if isinstance(content, Response):
        return content
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _error(_: Request, error: Exception) -> Response:
    return _refusal(error)


def _refusal(error: Exception) -> Response:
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
