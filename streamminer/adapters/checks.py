"""Asking Kafka and Redis how they are set up. Every request only reads."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.clients import calling, open_client
from streamminer.adapters.redis.connection import Connection
from streamminer.settings import ServerSettings


class ServerProbe:
    """The servers of one pipeline. Its errors are those of the ports."""

    def __init__(self, settings: ServerSettings) -> None:
        self._servers, self._url = config.addresses(settings.kafka), settings.redis

    def redis(self) -> dict[str, Any]:
        """Give the fields of ``INFO``, which hosted servers allow where they forbid ``CONFIG``."""
        with closing(Connection(self._url)) as connection, connection.calling() as client:
            return dict(client.info())

    def kafka(self) -> dict[str, Any]:
        """Give the ``brokers``' addresses, and the ``version`` that their protocol amounts to."""
        with self._admin("list") as admin:
            brokers = admin.describe_cluster()["brokers"]
            version = admin.get_broker_version_data(brokers[0]["broker_id"]).broker_version
        return {"version": version, "brokers": ["{host}:{port}".format(**each) for each in brokers]}

    def topic(self, name: str) -> dict[str, Any] | None:
        """Give a topic's ``partitions``, ``replicas`` and readable settings, if it exists."""
        with self._admin(name) as admin:
            if name not in admin.list_topics():
                return None
            partitions = admin.describe_topics([name])[0]["partitions"]
            described = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")
        return {
            "partitions": len(partitions),
            "replicas": min(len(each["replica_nodes"]) for each in partitions),
            **{key: each["value"] for key, each in described["topic"][name].items()},
        }

    @contextmanager
    def _admin(self, topic: str) -> Iterator[Any]:
        with (
            calling(self._servers, topic),
            closing(open_client(KafkaAdminClient, config.admin(self._servers))) as admin,
        ):
            yield admin
