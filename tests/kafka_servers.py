"""Kafka clusters on loopback whose brokers can be killed and started again."""

import os
import secrets
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kafka import KafkaAdminClient, errors

from tests.servers import READY_LINES, SERVICES, START_TIMEOUT_S, free_port, wait_until


class Cluster:
    """Brokers numbered from 0, each also a controller: most of them must live for it to work."""

    def __init__(self, folder, brokers, settings):
        self._folder = Path(folder)
        self._ports = distinct_ports(brokers)
        self._id = secrets.token_hex(11)
        self._processes = {}
        self.address = ",".join(f"127.0.0.1:{port}" for port in self._ports)
        voters = [f"{node}@127.0.0.1:{port + 1}" for node, port in enumerate(self._ports)]
        self._settings = {
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": brokers,
            "offsets.topic.replication.factor": brokers,
            "min.insync.replicas": brokers // 2 + 1,
            # A dead broker's partitions get new leaders after this long; 9 s by default.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        } | settings

    def start(self, *brokers):
        """Start some brokers on the data that they had, and wait until they serve."""
        for broker in brokers:
            settings = self._settings | {"node.id": broker}
            command = [SERVICES / "kafka" / "run", str(self._ports[broker])]
            command += [self._folder / str(broker), *[f"{k}={v}" for k, v in settings.items()]]
            with self._log(broker).open("wb") as log:
                self._processes[broker] = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    # A short life does not repay the optimising compiler.
                    env=os.environ
                    | {"KAFKA_CLUSTER_ID": self._id, "JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1"},
                )
        wait_until(lambda: all(map(self._serves, brokers)), START_TIMEOUT_S, "Kafka to start")

    def kill(self, broker):
        """End a broker as `kill -9` does."""
        process = self._processes.pop(broker)
        process.kill()
        process.wait()

    def leader(self, topic, partition):
        """Give the number of a partition's leader, once that is a broker that lives."""

        def living_leader():
            return [each for each in [self._leader(topic, partition)] if each in self._processes]

        return wait_until(living_leader, what=f"a leader of {topic}")[0]

    def close(self):
        for broker in list(self._processes):
            self.kill(broker)

    def _leader(self, topic, partition):
        servers = [f"127.0.0.1:{self._ports[broker]}" for broker in self._processes]
        with (
            suppress(errors.RetriableError),
            closing(KafkaAdminClient(bootstrap_servers=servers, request_timeout_ms=5000)) as admin,
        ):
            found = admin.describe_topics([topic])[0]["partitions"]
            return {each["partition_index"]: each["leader_id"] for each in found}.get(partition)
        return None

    def _log(self, broker):
        return self._folder / f"{broker}.log"

    def _serves(self, broker):
        log = self._log(broker).read_text(errors="replace")
        if self._processes[broker].poll() is not None:
            raise RuntimeError(f"Kafka exited while starting; its log:\n{log}")
        return READY_LINES["kafka"] in log


@contextmanager
def kafka_cluster(brokers=3, settings=None):
    """Run a `Cluster` in which every broker holds each topic, and a write must reach most."""
    with (
        tempfile.TemporaryDirectory(prefix="streamminer-kafka-") as folder,
        closing(Cluster(folder, brokers, settings or {})) as cluster,
    ):
        cluster.start(*range(brokers))
        yield cluster


def distinct_ports(count):
    """Give several free ports, each with a free successor."""
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)
