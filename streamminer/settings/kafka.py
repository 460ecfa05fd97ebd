"""Settings for reaching Kafka."""

from dataclasses import dataclass
from typing import Annotated, Literal

from streamminer.settings.values import about


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """How Kafka is reached."""

    kafka: Annotated[str, about("Kafka's bootstrap servers, separated by commas.")] = (
        "localhost:9092"
    )
    client: Annotated[
        Literal["kafka-python", "confluent"],
        about("The Kafka client. confluent needs the fast extra."),
    ] = "kafka-python"
