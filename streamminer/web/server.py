"""Serving the API as one of a process's loops."""

import socket
import threading

import uvicorn

from streamminer.errors import InputError, StateError
from streamminer.pipeline.lookups import Lookups
from streamminer.settings import HttpSettings
from streamminer.web.app import create_app


class Server:
    """Listens at once, so that a port in use is reported before anything else starts."""

    def __init__(self, lookups: Lookups, settings: HttpSettings) -> None:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            listener = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            raise InputError(
                f"cannot listen on {settings.host}:{settings.port} ({error.strerror}): "
                "pass another --port or --host"
            ) from None
        host = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(lookups), log_config=None, access_log=False, timeout_graceful_shutdown=3
        )
        self._lookups, self._server = lookups, uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def step(self, timeout_s: float) -> bool:
        if not self._thread.is_alive():
            raise StateError("the HTTP server has stopped")
        return self._lookups.step(timeout_s)

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
