"""The ``Broker`` port on Kafka."""

from streamminer.adapters.kafka.broker import KafkaBroker

__all__ = ["KafkaBroker"]
