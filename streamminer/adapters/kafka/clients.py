"""Opening and reusing kafka-python's clients, and what their errors mean."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

from kafka import errors

from streamminer.adapters.kafka.config import Config
from streamminer.errors import StateError, UnavailableError

# It narrates each connection and logs each retry, while every failure that matters is raised.
if logging.getLogger("kafka").level == logging.NOTSET:
    logging.getLogger("kafka").setLevel(logging.CRITICAL)

_PASSING = (errors.RetriableError, errors.UnknownBrokerIdError, errors.BrokerNotAvailableError)


def open_client(kind: Any, config: Config) -> Any:
    """Construct a client, which connects at once."""
    networks = []

    def open_network(**settings: Any) -> Any:
        networks.append(kind.DEFAULT_CONFIG["kafka_client"](**settings))
        return networks[0]

    try:
        return kind(**config, kafka_client=open_network)
    except BaseException:
        # A constructor that cannot connect leaves its thread and sockets behind.
        for network in networks:
            network.close()
        raise


@contextmanager
def calling(servers: str, topic: str) -> Iterator[None]:
    """Turn kafka-python's errors into those of the ports."""
    try:
        yield
    except _PASSING as error:
        raise unavailable(servers, error) from error
    except errors.KafkaError as error:
        raise refused(servers, topic, error) from error


def unavailable(servers: str, reason: object) -> UnavailableError:
    """Word a failure that waiting may put right."""
    return UnavailableError(f"Kafka at {servers} is unavailable: {reason}")


def refused(servers: str, topic: str, reason: object) -> StateError:
    """Word a failure that it will not."""
    return StateError(f"Kafka at {servers} refused a request for the topic {topic}: {reason}")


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
