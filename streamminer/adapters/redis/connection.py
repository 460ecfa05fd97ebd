"""How Redis is reached, and what its failures mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from redis import ConnectionPool, Redis, exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from streamminer.errors import InputError, StateError, UnavailableError

_TIMEOUTS_S = {"socket_connect_timeout": 2, "socket_timeout": 5}
_REFUSED = (exceptions.AuthenticationError, exceptions.AuthorizationError)
_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    exceptions.ReadOnlyError,
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
)
_BAD_URL = (
    "redis is not a Redis URL; write it like redis://localhost:6379 or "
    "rediss://USER:PASSWORD@HOST:6379/0, with any / ? # in the password percent-encoded"
)


class Connection:
    """A pool of connections to one server, opened when first used."""

    def __init__(self, url: str) -> None:
        try:
            options = _options(url)
            self._pool = ConnectionPool(**options)
            self._pool.connection_class(**self._pool.connection_kwargs)  # checks each option
        except (ValueError, TypeError, exceptions.RedisError):
            raise InputError(_BAD_URL) from None  # the cause may quote the password
        self._password = options.get("password")
        host, port = options.get("host", "localhost"), options.get("port", 6379)
        self._address = options.get("path") or f"{host}:{port}"
        self._client = Redis(connection_pool=self._pool)

    @contextmanager
    def calling(self) -> Iterator[Redis]:
        """Give the client, and turn its errors into those of the ports."""
        try:
            yield self._client
        except exceptions.RedisError as error:
            reason = str(error).replace(self._password, "***") if self._password else str(error)
            passing = isinstance(error, _PASSING) or reason.startswith("BUSY ")
            if isinstance(error, _REFUSED) or not passing:
                raise StateError(f"Redis at {self._address} refused: {reason}") from None
            # After a failover the address may lead to another server.
            self._pool.disconnect(inuse_connections=False)
            raise UnavailableError(f"Redis at {self._address} is unavailable: {reason}") from None

    def close(self) -> None:
        """Close every connection."""
        self._pool.disconnect()


def _options(url: str) -> dict[str, Any]:
    url = url.strip()
    parts = urlsplit(url)
    # redis-py would pass over a path that is no number, or take half a password for the port.
    stray_path = parts.scheme != "unix" and not re.fullmatch(r"/?\d*/?", parts.path)
    if stray_path or "@" in parts.query + parts.fragment:
        raise ValueError
    # A write that was sent again after a timeout could be applied twice.
    fixed = {"retry": Retry(NoBackoff(), 0), "decode_responses": False}
    return {**_TIMEOUTS_S, **parse_url(url), **fixed}  # type: ignore[no-untyped-call]
