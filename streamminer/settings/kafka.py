"""Settings for reaching Kafka."""

from dataclasses import dataclass
from typing import Annotated, Literal

from streamminer.errors import InputError
from streamminer.settings.values import Secret, about

_NEEDS = {
    "kafka_cert_file": ["kafka_key_file"],
    "kafka_key_file": ["kafka_cert_file"],
    "kafka_key_password": ["kafka_cert_file", "kafka_key_file"],
    "kafka_sasl": ["kafka_username", "kafka_password"],
    "kafka_username": ["kafka_sasl", "kafka_password"],
    "kafka_password": ["kafka_sasl", "kafka_username"],
}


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
    kafka_tls: Annotated[
        bool | None, about("Use TLS. Unless set, it is on with any certificate or password.")
    ] = None
    kafka_ca_file: Annotated[
        str | None, about("A PEM file of the authorities to trust, in place of the system's.")
    ] = None
    kafka_cert_file: Annotated[str | None, about("The client's PEM certificate.")] = None
    kafka_key_file: Annotated[str | None, about("That certificate's PEM key.")] = None
    kafka_key_password: Annotated[Secret | None, about("The password of that key.")] = None
    kafka_sasl: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None, about("The SASL mechanism.")
    ] = None
    kafka_username: Annotated[str | None, about("The SASL user.")] = None
    kafka_password: Annotated[Secret | None, about("That user's password.")] = None

    def check_kafka(self) -> None:
        """Refuse half a configuration, or one that contradicts itself."""
        for name, needs in _NEEDS.items():
            missing = [each for each in needs if not getattr(self, each)]
            if getattr(self, name) and missing:
                raise InputError(f"{name} is set, so set {' and '.join(missing)} too")
        if self.kafka_tls is False and (self.kafka_ca_file or self.kafka_cert_file):
            raise InputError("kafka_tls is false, but a certificate is named: unset one of them")
