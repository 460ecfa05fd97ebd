"""How Redis is reached."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis

from streamminer.adapters.redis.failures import FAILURES, explain
from streamminer.adapters.redis.topologies import open_client
from streamminer.adapters.redis.url import read_url
from streamminer.errors import UnavailableError

# It logs each failed look at a cluster, while every failure that matters is raised.
if logging.getLogger("redis").level == logging.NOTSET:
    logging.getLogger("redis").setLevel(logging.CRITICAL)


class Connection:
    """The servers of one URL, reached when first used. Threads may share it."""

    def __init__(self, url: str) -> None:
        self._url = read_url(url)
        self._client: Redis | None = None
        self._lock = threading.Lock()

    @contextmanager
    def calling(self) -> Iterator[Redis]:
        """Give the client, and turn its errors into those of the ports."""
        try:
            yield self._client or self._open()
        except FAILURES as error:
            failure = explain(error, self._url)
            pool = getattr(self._client, "connection_pool", None)  # A cluster sees to its own.
            if pool and isinstance(failure, UnavailableError):
                # After a failover the address may lead to another server.
                pool.disconnect(inuse_connections=False)
            raise failure from None

    def close(self) -> None:
        """Close every connection."""
        client, self._client = self._client, None
        if client:
            client.close()

    def _open(self) -> Redis:
        # Outside the lock, or threads would queue for one timeout each.
        opened = open_client(self._url)
        with self._lock:
            client = self._client = self._client or opened
        if client is not opened:
            opened.close()
        return client
