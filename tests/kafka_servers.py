"""Kafka on loopback: a cluster whose brokers can be killed, and a broker that checks users."""

import os
import secrets
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kafka import KafkaAdminClient, errors
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from tests.certificates import Authority
from tests.servers import READY_LINES, SERVICES, START_TIMEOUT_S, free_port, wait_until

PASSWORD = "sw0rd fish,=é"
PLAIN_PASSWORD = "open sesame"
SCRAM_USERS = {"client": "SCRAM-SHA-256", "team=a,b": "SCRAM-SHA-512", "least": "SCRAM-SHA-512"}
SESSION_MS = 1_500

_PROTOCOLS = {
    "tls": "SSL",
    "mutual": "SSL",
    "expired": "SSL",
    "elsewhere": "SSL",
    "sasl": "SASL_SSL",
    "clear": "SASL_PLAINTEXT",
}
_MODULES = "org.apache.kafka.common.security"


class Cluster:
    """Brokers numbered from 0, each also a controller: most of them must live for it to work."""

    def __init__(self, folder, brokers, settings, listeners):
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
        if listeners:
            own = f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{self._ports[0] + 1}"
            self._settings["listeners"] = self._settings["advertised.listeners"] = (
                f"{own},{listeners}"
            )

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
def kafka_cluster(brokers=3, settings=None, listeners=""):
    """Run a `Cluster` in which every broker holds each topic, and a write must reach most.

    A single broker can have more `listeners`, written as in its setting.
    """
    with (
        tempfile.TemporaryDirectory(prefix="streamminer-kafka-") as folder,
        closing(Cluster(folder, brokers, settings or {}, listeners)) as cluster,
    ):
        cluster.start(*range(brokers))
        yield cluster


def distinct_ports(count):
    """Give several free ports, each with a free successor."""
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)


class SecureKafka:
    """`addresses` has one for each listener. `least` may do only what it is allowed."""

    def __init__(self, addresses, authority, admin):
        self.addresses, self.authority, self.admin = addresses, authority, admin

    def allow(self, kind, name, *operations):
        pattern = ResourcePattern(ResourceType[kind.upper()], name)
        for operation in operations:
            fields = "User:least", "*", ACLOperation[operation.upper()], ACLPermissionType.ALLOW
            self.admin.create_acls([ACL(*fields, pattern)])
            wait_until(lambda f=fields: self.admin.describe_acls(ACLFilter(*f, pattern))[0])


@contextmanager
def secure_kafka(folder):
    """Run one broker with ACLs, and a listener for each way of signing in."""
    authority = Authority(folder)
    ports = distinct_ports(len(_PROTOCOLS))
    addresses = {name: f"127.0.0.1:{port}" for name, port in zip(_PROTOCOLS, ports, strict=True)}
    listeners = ",".join(f"{name.upper()}://{address}" for name, address in addresses.items())
    with (
        kafka_cluster(1, _secure_settings(authority), listeners) as cluster,
        KafkaAdminClient(bootstrap_servers=cluster.address) as admin,
    ):
        for user, mechanism in SCRAM_USERS.items():
            credential = UserScramCredentialUpsertion(user, mechanism.replace("-", "_"), PASSWORD)
            assert admin.alter_user_scram_credentials([credential]) == {user: None}
        wait_until(lambda: len(admin.describe_user_scram_credentials()) == len(SCRAM_USERS))
        yield SecureKafka(addresses | {"open": cluster.address}, authority, admin)


def _secure_settings(authority):
    protocols = {"controller": "PLAINTEXT", "plaintext": "PLAINTEXT"} | _PROTOCOLS
    expired = authority.issue("expired", expired=True)
    elsewhere = authority.issue("elsewhere", ["kafka.example"])
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    plain = f'{_MODULES}.plain.PlainLoginModule required user_client="{PLAIN_PASSWORD}";'
    return {
        "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in protocols.items()),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:client;User:team=a,b",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.server.key_and_cert_file,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.ca_file,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.expired.ssl.keystore.location": expired.key_and_cert_file,
        "listener.name.elsewhere.ssl.keystore.location": elsewhere.key_and_cert_file,
        "connections.max.reauth.ms": SESSION_MS,
        "num.network.threads": 1,
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.clear.scram-sha-256.sasl.jaas.config": scram,
    }
