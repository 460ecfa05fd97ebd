"""Opening and reusing kafka-python's clients."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

from kafka import errors

from streamminer.adapters.kafka.endpoint import Config, Endpoint
from streamminer.adapters.kafka.failures import diagnose

# It narrates each connection and logs each retry, while every failure that matters is raised.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def open_client(kind: Any, endpoint: Endpoint, config: Config) -> Any:
    """Construct a client, which connects at once."""
    networks = []

    def open_network(**settings: Any) -> Any:
        networks.append(network := kind.DEFAULT_CONFIG["kafka_client"](**settings))
        # The client does not pass these on to where they are used. So asking after a missing topic
        # would have a broker create it, and each request for metadata would wait for 100 ms.
        network.cluster.config.update(
            allow_auto_create_topics=False, retry_backoff_ms=config["retry_backoff_ms"]
        )
        return network

    try:
        return kind(**config, kafka_client=open_network)
    except BaseException as error:
        # A constructor that cannot connect leaves its thread and sockets behind.
        for network in networks:
            network.close()
        if isinstance(error, errors.KafkaTimeoutError):
            raise diagnose(endpoint, "no broker answers") from error
        raise


class _Closable(Protocol):
    def close(self) -> None: ...


Client = TypeVar("Client", bound=_Closable)


class Pool(Generic[Client]):
    """Lends each client to one thread at a time, and replaces any that has seen a failure."""

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._connect = connect
        self._idle: list[Client] = []

    @contextmanager
    def borrow(self) -> Iterator[Client]:
        """Lend an idle client, or a new one."""
        client = self._take() or self._connect()
        try:
            yield client
        except BaseException:
            client.close()
            raise
        self._idle.append(client)

    def close(self) -> None:
        """Close the idle clients."""
        while client := self._take():
            client.close()

    def _take(self) -> Client | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
