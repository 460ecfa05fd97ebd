"""The application: the endpoints and the dashboard, behind one guard and one error shape."""

import logging
import re
from collections.abc import Awaitable, Callable
from functools import cache, lru_cache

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

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1_000_000

_BAD_REQUESTS = InputError, msgspec.DecodeError, ClientDisconnect
_FORESEEN = *_BAD_REQUESTS, HTTPException, StreamminerError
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
    own = {(each.method, each.path): _responder(lookups, each) for each in ENDPOINTS}
    described = cache(openapi)
    routes = [
        *(Route(path, respond, methods=[method]) for (method, path), respond in own.items()),
        Route("/openapi.json", lambda _: _json(described())),
        *dashboard.routes(lookups),
    ]
    # The handler of Exception only words the answer: the server still logs the traceback.
    routed = Starlette(
        routes=routes, exception_handlers=dict.fromkeys((*_FORESEEN, Exception), _error)
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        reply: ASGIApp = routed
        if local and _is_foreign(scope):
            reply = _refusal(HTTPException(403, _FOREIGN))
        # Starlette's layers would add a fifth to a look-up, so they get only what is left.
        elif respond := own.get((scope["method"], scope["path"])):
            reply = await respond(Request(scope, receive))
        await reply(scope, receive, send)

    return app


def _is_foreign(scope: Scope) -> bool:
    return any(not _is_local(name, value) for name, value in scope["headers"] if name in _LOCAL)


@lru_cache(64)
def _is_local(header: bytes, value: bytes) -> bool:
    return bool(_LOCAL[header].fullmatch(value))


def _responder(lookups: Lookups, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
    (method, _, answer, waits), (kind, _) = endpoint, endpoint.types

    async def respond(request: Request) -> Response:
        try:
            body = await _body(request) if method == "POST" else None
            query = read_query(kind, request.scope["query_string"], body)
            if waits(lookups, query):
                return await run_in_threadpool(lambda: _json(answer(lookups, query)))
            return _json(answer(lookups, query))
        except Exception as error:
            if not isinstance(error, _FORESEEN):
                log.exception("%s %s failed.", method, endpoint.path)
            return _refusal(error)

    return respond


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
