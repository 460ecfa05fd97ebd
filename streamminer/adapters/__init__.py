"""The ports on Kafka, on Redis, and in process. Clients are imported only when asked for."""

from importlib.util import find_spec

from streamminer.errors import InputError
from streamminer.ports import Broker, Store
from streamminer.settings.model import ServerSettings


def connect_broker(settings: ServerSettings) -> Broker:
    """Give the Kafka of these settings, on their client. Nothing is sent until the first call."""
    from streamminer.adapters.kafka import KafkaBroker
    from streamminer.adapters.kafka.endpoint import Endpoint

    if settings.client == "kafka-python":
        return KafkaBroker(Endpoint(settings))
    if not find_spec("confluent_kafka"):
        raise InputError(
            "client confluent needs the fast extra: pip install 'streamminer[fast]', "
            "or set client to kafka-python"
        )
    from streamminer.adapters.kafka.confluent import ConfluentMember, ConfluentSender

    return KafkaBroker(Endpoint(settings), ConfluentMember, ConfluentSender)


def connect_store(settings: ServerSettings) -> Store:
    """Give the Redis of these settings. Nothing is sent until the first call."""
    from streamminer.adapters.redis import RedisStore

    return RedisStore(settings.redis_url, settings.name)
