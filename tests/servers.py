"""Real Kafka and Redis servers for tests and benchmarks, as context managers.

Each runs in a container where a Docker engine answers, and from `services/*/run` otherwise. It
starts empty, listens on 127.0.0.1 alone, and is thrown away with its data on leaving the block.
"""

import gc
import secrets
import socket
import subprocess
import tempfile
import time
import warnings
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from docker.errors import DockerException
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

SERVICES = Path(__file__).resolve().parent.parent / "services"
KAFKA_IMAGE = "apache/kafka:4.3.1"
REDIS_IMAGE = "redis:7.2"
READY_LINES = {"kafka": "Kafka Server started", "redis": "Ready to accept connections"}
START_TIMEOUT_S = 600  # a first start installs the server; one that exits is noticed at once


def wait_until(condition, timeout_s=60, what="the condition"):
    """Return the first true value of `condition()`, or raise TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.05)
    return value


def free_port():
    """Return a free port of 127.0.0.1 whose successor, which Kafka also takes, is free too."""
    while True:
        # Below the range given to outgoing connections, which could take it before the server does.
        port = 20_000 + 2 * secrets.randbelow(6_000)
        with socket.socket() as first, socket.socket() as second:
            try:
                first.bind(("127.0.0.1", port))
                second.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
        return port


@contextmanager
def kafka_server():
    """Run a Kafka broker and yield its address, `127.0.0.1:PORT`."""
    port = free_port()
    with _kafka_container(port) if _docker_answers() else _local_server("kafka", port):
        yield f"127.0.0.1:{port}"


@contextmanager
def redis_server():
    """Run a Redis server and yield its URL."""
    port = free_port()
    with _redis_container(port) if _docker_answers() else _local_server("redis", port):
        yield f"redis://127.0.0.1:{port}"


@cache
def _docker_answers():
    # The Docker client leaves its socket open when nothing listens: collect it here, quietly,
    # or its warning fails whichever test runs next.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        with suppress(DockerException, OSError), closing(DockerClient().client) as client:
            return client.ping()
        gc.collect()
        return False


@contextmanager
def _local_server(service, port):
    with tempfile.TemporaryDirectory(prefix=f"streamminer-{service}-") as folder:
        log = Path(folder, "server.log")
        command = [SERVICES / service / "run", str(port), folder]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            _wait_for_start(service, log.read_bytes, lambda: process.poll() is not None)
            yield
        finally:
            process.kill()
            process.wait()


def _kafka_container(port):
    # Not testcontainers' Kafka module, which starts only Confluent's images.
    lines = (SERVICES / "kafka" / "server.properties").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    settings |= {
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://127.0.0.1:{port + 1}",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "controller.quorum.voters": f"1@127.0.0.1:{port + 1}",
    }
    env = {"KAFKA_" + key.upper().replace(".", "_"): value for key, value in settings.items()}
    return _container_server("kafka", port, DockerContainer(KAFKA_IMAGE, env=env))


def _redis_container(port):
    command = f"redis-server --port {port} --appendonly yes --maxmemory-policy noeviction"
    return _container_server("redis", port, DockerContainer(REDIS_IMAGE, command=command))


@contextmanager
def _container_server(service, port, container):
    def has_exited():
        container.reload()
        return container.status == "exited"

    # with_bind_ports() takes no address, and would publish the port on every interface.
    container.ports[f"{port}/tcp"] = ("127.0.0.1", port)
    with container:
        _wait_for_start(service, lambda: b"".join(container.get_logs()), has_exited)
        yield


def _wait_for_start(service, read_log, has_exited):
    def is_ready():
        if has_exited():
            raise RuntimeError(f"{service} exited while starting")
        return READY_LINES[service].encode() in read_log()

    try:
        wait_until(is_ready, START_TIMEOUT_S, f"{service} to start")
    except (RuntimeError, TimeoutError) as error:
        raise RuntimeError(f"{error}; its log:\n{read_log().decode(errors='replace')}") from None
