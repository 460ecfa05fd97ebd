"""The application: the endpoints and the dashboard, behind one guard and one error shape."""

import asyncio
import logging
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
from streamminer.settings import HttpSettings
from streamminer.web import dashboard
from streamminer.web.connections import MAX_BODY_BYTES
from streamminer.web.endpoints import ENDPOINTS, Endpoint
from streamminer.web.guard import PROBES, Guard
from streamminer.web.openapi import openapi
from streamminer.web.parameters import read_query
from streamminer.web.replies import error_body

log = logging.getLogger(__name__)

_BAD_REQUESTS = InputError, msgspec.DecodeError, ClientDisconnect
_FORESEEN = *_BAD_REQUESTS, HTTPException, StreamminerError
_JSON = b"content-type", b"application/json"


def create_app(lookups: Lookups, settings: HttpSettings) -> ASGIApp:
    """Build the API over some look-ups, which somebody else keeps up to date."""
    guard = Guard(settings)
    direct = {(each.method, each.path): _Responder(lookups, each) for each in ENDPOINTS}
    described = cache(lambda: msgspec.json.encode(openapi(needs_token=bool(settings.api_token))))
    routes = [
        *(Route(path, respond, methods=[method]) for (method, path), respond in direct.items()),
        Route("/openapi.json", lambda _: Response(described(), media_type="application/json")),
        *dashboard.routes(lookups),
    ]
    # The handler of Exception only words the answer: the server still logs the traceback.
    routed = Starlette(
        routes=routes, exception_handlers=dict.fromkeys((*_FORESEEN, Exception), _error)
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        reply: ASGIApp
        try:
            guard.check(scope)
            # Starlette's layers would add a fifth to a look-up, so they get only what is left.
            reply = direct.get((scope["method"], scope["path"]), routed)
        except HTTPException as error:
            reply = _refusal(error)
        await reply(scope, receive, send)

    return app


class _Responder:
    """Answers one endpoint's requests."""

    def __init__(self, lookups: Lookups, endpoint: Endpoint) -> None:
        self._lookups, self._endpoint, self._kind = lookups, endpoint, endpoint.types[0]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path, _, waits = self._endpoint
        try:
            body = await _body(Request(scope, receive)) if method == "POST" else None
            # Probers add parameters of their own, to get past caches.
            query = read_query(self._kind, b"" if path in PROBES else scope["query_string"], body)
            if waits(self._lookups, query):
                reply = await run_in_threadpool(self._answer, query)
            else:
                reply = self._answer(query)
                # Requests that came together are all ranked before any is sent, which finds the
                # model and its code still in the processor's cache.
                await asyncio.sleep(0)
        except Exception as error:
            if not isinstance(error, _FORESEEN):
                log.exception("%s %s failed.", method, path)
            reply = _refusal(error)
        if isinstance(reply, Response):
            await reply(scope, receive, send)
        else:
            headers = [_JSON, (b"content-length", b"%d" % len(reply))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": reply})

    def _answer(self, query: object) -> Response | bytes:
        content = self._endpoint.answer(self._lookups, query)
        return content if isinstance(content, Response) else msgspec.json.encode(content)


async def _body(request: Request) -> bytes:
    # Starlette's own limit answers in plain text, not in the shape of every other error.
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    async for part in request.stream():
        body += part
        _check_size(len(body))
    return bytes(body)


def _check_size(body_bytes: int) -> None:
    if body_bytes > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes; send fewer carts")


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
    return Response(error_body(status, refusal.detail), status, refusal.headers, "application/json")
