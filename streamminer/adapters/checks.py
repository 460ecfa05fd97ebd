"""Asking Kafka and Redis how they are set up. Every request only reads."""

from contextlib import closing
from typing import Any

from kafka.admin import ConfigResource

from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.adapters.kafka.topics import Topics
from streamminer.adapters.redis.connection import Connection
from streamminer.settings import ServerSettings


class ServerProbe:
    """The servers of one pipeline. Its errors are those of the ports."""

    def __init__(self, settings: ServerSettings) -> None:
        self._endpoint, self._url = Endpoint(settings), settings.redis_url

    def redis(self) -> dict[str, Any]:
        """Give the fields of ``INFO``, which hosted servers allow where they forbid ``CONFIG``."""
        with closing(Connection(self._url)) as connection, connection.calling() as client:
            return dict(client.info())

    def kafka(self) -> dict[str, Any]:
        """Give the ``brokers``' addresses, and the ``version`` that their protocol amounts to."""
        with closing(Topics(self._endpoint)) as topics:
            listed = topics.ask("", lambda admin: admin.describe_cluster())["brokers"]
            brokers = [each for each in listed if not each.get("is_fenced")] or listed
            node = brokers[0]["broker_id"]
            data = topics.ask("", lambda admin: admin.get_broker_version_data(node))
        addresses = ["{host}:{port}".format(**each) for each in brokers]
        return {"version": data.broker_version, "brokers": addresses}

    def topic(self, name: str) -> dict[str, Any] | None:
        """Give a topic's ``partitions``, ``replicas`` and readable settings, if it exists."""
        with closing(Topics(self._endpoint)) as topics:
            if not (found := topics.find(name)):
                return None
            asked = [ConfigResource("topic", name)]
            configs = topics.ask(name, lambda a: a.describe_configs(asked, config_filter="all"))
        return {
            "partitions": len(found["partitions"]),
            "replicas": min(len(each["replica_nodes"]) for each in found["partitions"]),
            **{key: each["value"] for key, each in configs["topic"][name].items()},
        }
