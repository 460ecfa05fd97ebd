"""Examining a pipeline's servers, stored state and feed, without changing any of them."""

from collections.abc import Iterator

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.doctor.feed import check_feed, read_sample
from streamminer.pipeline.doctor.findings import Finding
from streamminer.pipeline.doctor.servers import Probe, check_kafka, check_redis
from streamminer.pipeline.doctor.state import check_state
from streamminer.ports import Broker, Store
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder
from streamminer.sources.items import ItemRules

__all__ = ["Finding", "examine"]


def examine(probe: Probe, broker: Broker, store: Store, settings: Settings) -> Iterator[Finding]:
    """Check all that can be reached. A server that fails is one finding, and hides no other."""
    ItemRules(settings)  # It refuses a catalog that cannot be read.
    decoder, topic = Decoder(settings), None
    try:
        yield from check_kafka(probe, settings)
        name = settings.topic("transactions")
        topic = broker.describe(name) if probe.topic(name) else None
    except (UnavailableError, StateError) as error:
        yield _failure("Kafka", error, "Check that it runs, and the setting kafka.")
    try:
        if topic:
            yield from check_feed([*read_sample(broker, name, topic)], decoder, settings)
    except (UnavailableError, StateError) as error:
        yield _failure("feed", error, "No sample could be read.")
    try:
        yield from check_redis(probe.redis())
        yield from check_state(store, settings, topic)
    except (UnavailableError, StateError) as error:
        yield _failure("Redis", error, "Check that it runs, and the setting redis.")


def _failure(subject: str, error: Exception, advice: str) -> Finding:
    return Finding("broken", subject, f"{str(error).rstrip('.')}. {advice}")
