"""Serving the API as one of a process's loops."""

import errno
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from streamminer.errors import InputError, StateError
from streamminer.pipeline.lookups import Lookups
from streamminer.settings import HttpSettings
from streamminer.web.app import create_app
from streamminer.web.connections import MAX_HEAD_BYTES, Connection


class Server:
    """Listens at once, so that a port in use is reported before anything else starts."""

    def __init__(
        self, lookups: Lookups, settings: HttpSettings, *, or_any_port: bool = False
    ) -> None:
        app = create_app(lookups, settings)  # First, since it refuses settings that are unsafe.
        listener = _listen(settings.host, settings.port, or_any_port)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        self._lookups, self._server = lookups, uvicorn.Server(configured(app))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def step(self, timeout_s: float) -> bool:
        if not self._thread.is_alive():
            raise StateError("the HTTP server has stopped")
        busy = self._lookups.step(timeout_s)
        self._lookups.keep_spares()
        return busy

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._lookups.close()


def configured(app: ASGIApp) -> uvicorn.Config:
    """Set the server up with nothing that costs each request time and is not used."""
    return uvicorn.Config(
        app,
        http=Connection,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=3,
    )


def _listen(host: str, port: int, or_any_port: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if or_any_port and error.errno == errno.EADDRINUSE:
            return _listen(host, 0, False)
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot listen on {host}:{port} ({cause}): pass another --port or --host"
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, each answer on a connection
    # that is kept alive waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
