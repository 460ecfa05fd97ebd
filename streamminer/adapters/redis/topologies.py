"""A client for one server, for the primary that sentinels name, or for a cluster."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from redis import ConnectionPool, Redis, RedisCluster, RedisError, SSLConnection
from redis.cluster import ClusterNode
from redis.sentinel import MasterNotFoundError, SentinelConnectionPool

from streamminer.adapters.redis.failures import FAILURES
from streamminer.adapters.redis.url import RedisUrl
from streamminer.errors import StateError

_PRIMARY_TRUSTED_S = 1.0
_NODES_TRUSTED_S = 10.0


def open_client(url: RedisUrl) -> Redis:
    """Give a client that sends each command once. A plain URL may lead to a cluster."""
    if url.topology == "sentinel":
        return Redis.from_pool(_PrimaryPool(url))
    if url.topology != "cluster":
        pool = _pool(url.addresses[0], url.options)
        mode = _mode(pool)
        if mode not in (b"cluster", b"sentinel"):
            return Redis.from_pool(pool)
        pool.disconnect()
        if mode == b"sentinel":
            raise StateError(f"{url} is a sentinel; set redis to redis+sentinel://{url}/SERVICE")
    return cast(Redis, _Cluster(url))


def _pool(address: tuple[str, int], options: dict[str, Any]) -> ConnectionPool:
    if "path" not in options:
        options = {"host": address[0], "port": address[1], **options}
    return ConnectionPool(**options)


def _mode(pool: ConnectionPool) -> bytes | None:
    """Read what the server said of itself in the handshake, which needs no permission."""
    connection = pool.get_connection()
    pool.release(connection)
    return cast(dict[bytes, bytes], connection.handshake_metadata or {}).get(b"mode")


class _PrimaryPool(SentinelConnectionPool):
    """Connections to whichever server the sentinels name."""

    def __init__(self, url: RedisUrl) -> None:
        options = dict(url.options)
        tls = options.pop("connection_class", None) is SSLConnection
        super().__init__(url.service, _Sentinels(url), ssl=tls, **options)  # type: ignore[no-untyped-call]
        self._trusted_until = 0.0

    def get_connection(self, *_: Any, **__: Any) -> Any:
        # redis-py asks only on connecting, and so would stay with a deposed primary that lives on.
        if (now := time.monotonic()) >= self._trusted_until:
            self.get_master_address()  # type: ignore[no-untyped-call]
            self._trusted_until = now + _PRIMARY_TRUSTED_S
        return super().get_connection()

    def close(self) -> None:
        super().close()
        self.sentinel_manager.close()


class _Sentinels:
    """In place of redis-py's ``Sentinel``, which reports a refused login as no primary."""

    def __init__(self, url: RedisUrl) -> None:
        options = url.options | url.sentinel_login | {"db": 0}
        self._clients = [Redis.from_pool(_pool(address, options)) for address in url.addresses]

    def discover_master(self, service: str) -> tuple[str, int]:
        """Give the primary's address, from the first sentinel that knows it."""
        clients, failure = self._clients, None
        for at, client in enumerate(clients):
            try:
                found = client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service)  # type: ignore[no-untyped-call]
            except RedisError as error:
                # One that is away says less than one that refuses.
                failure = error if failure is None or error.status_code else failure
                continue
            if found:
                self._clients = clients[at:] + clients[:at]
                return found[0].decode(), int(found[1])
            failure = RedisError(f"the sentinel watches no service named {service}")
        raise MasterNotFoundError from failure

    def close(self) -> None:
        for client in self._clients:
            client.close()


class _Cluster(RedisCluster):
    """It follows MOVED, ASK and TRYAGAIN, each of which says that nothing was applied."""

    def __init__(self, url: RedisUrl) -> None:
        self._newcomers: dict[tuple[str, int], ClusterNode] = {}
        self._trusted_until = time.monotonic() + _NODES_TRUSTED_S
        seeds = [ClusterNode(*address) for address in url.addresses]  # type: ignore[no-untyped-call]
        # The URL's names are kept, as they may outlive the address of every node.
        super().__init__(startup_nodes=seeds, dynamic_startup_nodes=False, **url.options)

    def execute_command(self, *args: Any, **options: Any) -> Any:
        # redis-py asks for the nodes only when one fails, by when all that it knows may be gone.
        if (now := time.monotonic()) >= self._trusted_until:
            self._trusted_until = now + _NODES_TRUSTED_S
            with suppress(*FAILURES):
                self._learn_nodes()
        return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]

    def register_script(self, script: Any) -> Callable[..., Any]:  # type: ignore[override]
        # Sent whole, since SCRIPT LOAD needs every primary up, and misses one that has no slot yet.
        return lambda keys=(), args=(): self.eval(script, len(keys), *keys, *args)

    def get_node(self, host: Any = None, port: Any = None, node_name: Any = None) -> Any:
        # ASK can name a node that is taking its first slot, on which redis-py would crash.
        known = super().get_node(host, port, node_name)  # type: ignore[no-untyped-call]
        if known or not host:
            return known
        return self._newcomers.setdefault((host, port), ClusterNode(host, port))  # type: ignore[no-untyped-call]

    def close(self) -> None:
        super().close()
        for node in self._newcomers.values():
            if node.redis_connection:
                node.redis_connection.close()

    def _learn_nodes(self) -> None:
        # A refresh begins with the URL's nodes, and waits for each that has gone. So ask first.
        slots = super().execute_command("CLUSTER SLOTS", target_nodes=self.get_default_node())  # type: ignore[no-untyped-call]
        named = {node for each in slots.values() for node in (each["primary"], *each["replicas"])}
        if named - {(node.host, node.port) for node in self.get_nodes()}:  # type: ignore[no-untyped-call]
            self.nodes_manager.initialize(disconnect_startup_nodes_pools=False)
