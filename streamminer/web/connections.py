"""Limits on how long a request's head may be, and how slowly a request may come.

Uvicorn has neither, and an application hears of a request only once its head is whole.
"""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING

from streamminer.web.replies import error_body

if TYPE_CHECKING:
    from uvicorn.protocols.http.h11_impl import H11Protocol as AutoHTTPProtocol
else:
    from uvicorn.protocols.http.auto import AutoHTTPProtocol

MAX_HEAD_BYTES = 64_000
MAX_BODY_BYTES = 1_000_000
PATIENCE_S = 10

# A refused body is read on for a while, since many clients hear no answer until they have sent all.
_MOST_DRAINED_BYTES = 16 * MAX_BODY_BYTES


class Connection(AutoHTTPProtocol):
    """Gives each head, and then its body, so many bytes and seconds."""

    _request: object = None
    """The last request whose head has come. Uvicorn calls it a cycle."""
    _in_body = False
    """Whether some of its body is still to come."""
    _room = MAX_HEAD_BYTES
    """How many more bytes the present head or body may take."""
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        data, rest = data[: self._room], data[self._room :]
        self._room -= len(data)
        super().data_received(data)
        if not self._advance() or self._in_body:
            self._start_timer()
        if not self._room:
            limit = f"the URL and headers are over {MAX_HEAD_BYTES:,} bytes"
            self._refuse(431, f"{limit}; send a large cart by POST")
        elif rest and not self.transport.is_closing():
            self.data_received(rest)

    def send_400_response(self, msg: str) -> None:
        self._refuse(
            400, "this is not valid HTTP/1.1; a URL must be percent-encoded, and not https"
        )

    def _advance(self) -> bool:
        """Start afresh if a head or a body has just ended, and say whether one has."""
        in_body = bool(self.cycle and self.cycle.more_body)
        if self.cycle is self._request and in_body == self._in_body:
            return False
        self._request, self._in_body = self.cycle, in_body
        self._room = _MOST_DRAINED_BYTES if in_body else MAX_HEAD_BYTES
        self._stop_timer()
        return True

    def _start_timer(self) -> None:
        self._timer = self._timer or self.loop.call_later(PATIENCE_S, self._time_out)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _time_out(self) -> None:
        self._timer, cycle = None, self.cycle
        if cycle and not (cycle.more_body or cycle.response_complete):
            self._start_timer()  # The next request waits for the answer to this one.
        elif self._room == MAX_HEAD_BYTES and not cycle:
            self.transport.close()  # Browsers open connections in case they need them.
        else:
            self._refuse(408, f"the request took over {PATIENCE_S} seconds to arrive")

    def _refuse(self, status: int, message: str) -> None:
        answered = self.cycle and self.cycle.more_body and self.cycle.response_started
        if not (answered or self.transport.is_closing()):
            body = error_body(status, message)
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.transport.close()
