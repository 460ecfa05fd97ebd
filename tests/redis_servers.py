"""Real Redis servers, alone or in a Sentinel group or a cluster, that a test can break.

Each is a process from `services/*/run` on 127.0.0.1, thrown away with its data after the block.
"""

import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from tests.servers import SERVICES, START_TIMEOUT_S, free_port, wait_until

HOST = "127.0.0.1"
SERVICE = "baskets"
QUICK = ("--repl-diskless-sync-delay", 0)


class Node:
    """One server: its `address`, `url` and `process`, and a `client` that gives text."""

    def __init__(self, folder, flags, program, port):
        self.folder, self.port = Path(folder), port
        self.address = f"{HOST}:{port}"
        self.url = f"redis://{self.address}"
        self.client = redis.Redis(
            HOST, port, decode_responses=True, protocol=2, retry=Retry(NoBackoff(), 0)
        )
        self._command = [SERVICES / program / "run", port, folder, *flags]

    def start(self, *flags):
        """Start the server on what its folder holds, and wait until it listens."""
        log = self.folder / "server.log"
        command = [str(each) for each in (*self._command, *flags)]
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

        def listens():
            if self.process.poll() is not None:
                raise RuntimeError(log.read_text())
            return any(line in log.read_text() for line in ("Server initialized", "Sentinel ID"))

        wait_until(listens, START_TIMEOUT_S, f"{self.address} to start")

    def kill(self):
        """End the server as `kill -9` does."""
        self.client.close()
        self.process.kill()
        self.process.wait()

    def is_primary(self):
        return self.client.info("replication")["role"] == "master"

    def is_in_sync(self):
        return self.client.info("replication").get("master_link_status") == "up"

    def replicate(self):
        """Wait until a replica of this server holds every write so far."""
        offset = self.client.info("replication")["master_repl_offset"]

        def acknowledged():
            self.client.execute_command("WAIT", 1, 100)
            replica = self.client.info("replication").get("slave0", {})
            return replica.get("state") == "online" and replica["offset"] >= offset

        wait_until(acknowledged, what="the replica to catch up")


@contextmanager
def redis_node(*flags, program="redis", config=None, port=None):
    """Run one server, with these flags and the lines of a `config` file, and yield its `Node`."""
    with tempfile.TemporaryDirectory(prefix=f"streamminer-{program}-") as folder:
        if config:
            Path(folder, "server.conf").write_text("\n".join(config))
        node = Node(folder, flags, program, port or free_port())
        try:
            node.start()
            yield node
        finally:
            node.kill()


class SentinelGroup:
    """A `primary`, its `replica` and a `sentinel`, which keep those names after a failover."""

    def __init__(self, primary, replica, sentinel):
        self.primary, self.replica, self.sentinel = primary, replica, sentinel
        self.url = f"redis+sentinel://{sentinel.address}/{SERVICE}"

    def cut_replication(self):
        """Let the replica have every write so far, and none that follows."""
        self.primary.replicate()
        # Frozen until the primary dies: Sentinel passes over a replica whose link was long down.
        self.replica.process.send_signal(signal.SIGSTOP)
        self.primary.client.client_kill_filter(_type="replica")

    def kill_primary(self):
        """Kill the primary, and return without waiting for the failover."""
        self.primary.kill()
        self.replica.process.send_signal(signal.SIGCONT)

    def wait_for_failover(self):
        """Wait until the sentinel names the replica as the primary."""
        ask = self.sentinel.client.execute_command
        wait_until(
            lambda: (
                int(ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE)[1]) == self.replica.port
            ),
            what="the failover",
        )


@contextmanager
def sentinel_group(*flags, down_after_ms=1000):
    """Run a primary and a replica with these flags, and a sentinel; yield a `SentinelGroup`."""
    with (
        redis_node(*QUICK, *flags) as primary,
        redis_node(*QUICK, *flags, "--replicaof", HOST, primary.port) as replica,
    ):
        wait_until(replica.is_in_sync, what="the replica's first copy")
        config = [
            f"sentinel monitor {SERVICE} {HOST} {primary.port} 1",
            f"sentinel down-after-milliseconds {SERVICE} {down_after_ms}",
            f"sentinel failover-timeout {SERVICE} 3000",
        ]
        with redis_node("--sentinel", config=config) as sentinel:
            wait_until(
                lambda: any(
                    each["master-link-status"] == "ok"
                    for each in sentinel.client.sentinel_slaves(SERVICE)
                ),
                what="the sentinel to find the replica",
            )
            yield SentinelGroup(primary, replica, sentinel)


class Cluster:
    """Three `primaries` with a third of the slots each, and their `replicas` in the same order."""

    def __init__(self, primaries, replicas):
        self.primaries, self.replicas = primaries, replicas
        self.url = "redis+cluster://" + ",".join(node.address for node in primaries + replicas)

    def shard_of(self, key):
        """Give the position in `primaries` of the node that began with a key's slot."""
        return key_slot(key.encode()) * len(self.primaries) // REDIS_CLUSTER_HASH_SLOTS


@contextmanager
def redis_cluster(*flags, replicas=False, node_timeout_ms=None):
    """Run a cluster whose nodes have these flags, and yield a `Cluster`."""
    timeout_ms = node_timeout_ms or (1000 if replicas else 15_000)
    flags = (*QUICK, "--cluster-enabled", "yes", "--cluster-node-timeout", timeout_ms, *flags)
    with ExitStack() as stack:
        nodes = []
        for _ in range(6 if replicas else 3):
            port = free_port()
            node = redis_node(*flags, "--cluster-port", port + 1, port=port)
            nodes.append(stack.enter_context(node))
        _form_cluster(nodes[:3], nodes[3:])
        yield Cluster(nodes[:3], nodes[3:])


def _form_cluster(primaries, replicas):
    nodes = primaries + replicas
    bounds = [-(-REDIS_CLUSTER_HASH_SLOTS * i // 3) for i in range(4)]
    for i, node in enumerate(primaries):
        node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", i + 1)
        node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", bounds[i], bounds[i + 1] - 1)
    for i, node in enumerate(nodes):
        for other in nodes[:i]:
            node.client.execute_command("CLUSTER", "MEET", HOST, other.port, other.port + 1)

    def all_say(field, value):
        return all(node.client.cluster("INFO")[field] == value for node in nodes)

    wait_until(lambda: all_say("cluster_slots_ok", "16384"), what="the nodes to meet")
    for primary, replica in zip(primaries, replicas, strict=False):
        replica.client.cluster("REPLICATE", primary.client.cluster("MYID"))

    def all_know_the_replicas():
        views = (node.client.cluster("NODES").values() for node in nodes)
        return all(sum("slave" in each["flags"] for each in v) == len(replicas) for v in views)

    wait_until(lambda: all(node.is_in_sync() for node in replicas), what="the first copies")
    wait_until(all_know_the_replicas, what="the replicas to be known")
    wait_until(lambda: all_say("cluster_state", "ok"), what="the cluster to open")
