"""What the clients' errors mean: a server that is away, or one that refuses."""

import textwrap
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from kafka import errors

from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.refusals import refusal
from streamminer.errors import StateError, StreamminerError, UnavailableError
from streamminer.ports import KAFKA_BATCH_BYTES

PASSING = (
    errors.RetriableError,
    errors.UnknownBrokerIdError,
    errors.BrokerNotAvailableError,
    errors.InvalidReplicationFactorError,  # some of a new cluster's brokers have yet to start
    # An idempotent producer gives up after a broker loses its records, but a new one works.
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
)


@contextmanager
def calling(endpoint: Endpoint, topic: str, operation: str) -> Iterator[None]:
    """Turn kafka-python's errors into those of the ports. ``operation`` is the ACL it takes."""
    try:
        yield
    except errors.KafkaError as error:
        raise translate(endpoint, topic, operation, error) from error


def translate(endpoint: Endpoint, topic: str, operation: str, error: Exception) -> StreamminerError:
    """Word an error of kafka-python's as one of the ports."""
    if isinstance(error, PASSING):
        return unavailable(endpoint, error)
    if isinstance(error, errors.MessageSizeTooLargeError):
        return StateError(
            f"Kafka at {endpoint} refused a record or batch as too large for the topic {topic}: "
            f"set its max.message.bytes to {KAFKA_BATCH_BYTES} or more"
        )
    if not isinstance(error, errors.AuthorizationError):
        return StateError(f"Kafka at {endpoint} refused a request for the topic {topic}: {error}")
    denied = f"{operation} on the topic {topic}"
    if isinstance(error, errors.GroupAuthorizationFailedError):
        denied = f"Read on the group {error.args[0]}"
    return StateError(f"Kafka at {endpoint} denies this user {denied}: add an ACL that allows it")


def unavailable(endpoint: Endpoint, reason: object) -> UnavailableError:
    """Word a failure that waiting may put right."""
    brief = textwrap.shorten(str(reason), 300)  # kafka-python may list every partition
    return UnavailableError(f"Kafka at {endpoint} is unavailable: {brief}")


def diagnose(endpoint: Endpoint, reason: object) -> StreamminerError:
    """Tell a cluster that will not let a client in from one that is away."""
    with ThreadPoolExecutor() as threads:
        refusals = list(threads.map(partial(refusal, endpoint), endpoint.servers))
    for server, cause in zip(endpoint.servers, refusals, strict=True):
        if cause:
            return StateError(f"Kafka at {server} {cause}")
    return unavailable(endpoint, reason)
