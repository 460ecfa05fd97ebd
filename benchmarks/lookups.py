"""Look-ups over HTTP, from one API process, while generations change every second."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import httpx
import numpy as np
import uvloop

from benchmarks import service
from benchmarks.answers import DisagreementError
from benchmarks.rows import Figure, Row
from streamminer.client import Client
from tests.servers import free_port, wait_until

_PATH = "/v1/recommendations"
_CONNECTIONS = 16
_CART_ITEMS = 10
_SALES_A_SECOND = 100
_TURN_S = 0.5


def run(quick):
    yield from _compare("fast", quick)
    with _without("httptools", "uvloop"):
        yield from _compare("default", quick)


@contextmanager
def _without(*modules):
    """Hide the modules of the `fast` extra from the processes that a block starts."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PYTHONPATH=folder):
        for module in modules:
            Path(folder, f"{module}.py").write_text("raise ImportError")
        yield


def _compare(install, quick):
    size, turns = (20_000, 3) if quick else (100_000, 14)
    pipeline, port, carts = service.Pipeline(f"lookups-{install}"), free_port(), _carts()
    pipeline.load(service.sales(np.arange(size)))
    window = {"window": service.window_of(size), "min_support": service.SUPPORT}
    with (
        pipeline.running("run", **window),
        service.Pipeline(f"lookups-{install}").running("api", port=port),
        _empty_server() as empty_port,
    ):
        pipeline.wait_for_rules(size - 1)
        wait_until(lambda: _get(port, "/v1/status").get("model"), 300, "the first model")
        _check(pipeline, port, carts)
        first, itemsets = _get(port, _PATH)["generation"], _get(port, "/v1/itemsets")["total"]
        requests = cycle(_requests(carts))
        with _selling(pipeline, size):
            # They take short turns, so that both meet the same noise from the miner.
            loads = [_load(each, requests) for _ in range(turns) for each in (port, empty_port)]
        generations = _get(port, _PATH)["generation"] - first
    if generations < turns * _TURN_S:
        raise RuntimeError(f"only {generations} generations came in {2 * turns * _TURN_S} s")
    ours, theirs = np.concatenate(loads[::2]), np.concatenate(loads[1::2])
    work = f"{install} install, {itemsets:,} itemsets"
    named = ("streamminer", ours), ("an empty handler", theirs)
    rates = (Figure(name, len(waits) / (turns * _TURN_S)) for name, waits in named)
    yield Row(work, "look-ups/s", *rates, min_ratio=0.6)
    slowest = (Figure(name, np.percentile(waits, 99)) for name, waits in named)
    yield Row(f"{work}, p99", "s", *slowest, max_value=0.01)


def _carts():
    baskets = service.baskets_of(np.arange(20_000))
    return [list(items[:_CART_ITEMS]) for items in baskets if len(items) >= _CART_ITEMS]


def _get(port, path, **query):
    return httpx.get(f"http://127.0.0.1:{port}{path}", params=query, trust_env=False).json()


def _check(pipeline, port, carts):
    """Make sure that the answers timed are the model's, and not best sellers or errors."""
    with Client(pipeline.redis, pipeline.name) as client:

        def agree():
            for cart in carts[:10]:
                served = _get(port, _PATH, item=cart)["recommendations"]
                if served != client.recommend(cart)["recommendations"] or not served[0]["because"]:
                    return False
            return True

        try:
            wait_until(agree)
        except TimeoutError:
            raise DisagreementError("the API does not give the stored model's answers") from None


@contextmanager
def _selling(pipeline, first):
    stop, producer = threading.Event(), pipeline.producer()

    def sell():
        for key, value in service.sales(np.arange(first, 2 * first)):
            producer.produce(pipeline.topic, value, key)
            if stop.wait(1 / _SALES_A_SECOND):
                break
        producer.flush()

    thread = threading.Thread(target=sell)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def _empty_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "benchmarks.empty_server", str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
        try:
            httpx.get(f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60)
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.wait()


class _Till(asyncio.Protocol):
    """A connection that sends its next request as soon as it has a whole reply."""

    def __init__(self, requests, waits_s, done):
        self._requests, self._waits_s, self._done, self._reply = requests, waits_s, done, b""

    def connection_made(self, transport):
        self._transport = transport
        self._ask()

    def data_received(self, data):
        self._reply += data
        head, _, body = self._reply.partition(b"\r\n\r\n")
        if not body or len(body) < int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            return
        if head.startswith(b"HTTP/1.1 200"):
            self._waits_s.append(time.perf_counter() - self._sent_s)
            self._ask()
        elif not self._done.done():
            self._done.set_exception(RuntimeError(self._reply.decode()))

    def _ask(self):
        self._reply, self._sent_s = b"", time.perf_counter()
        self._transport.write(next(self._requests))


def _load(port, requests):
    """Keep a server busy for one turn, and give the seconds that each reply took."""
    waits_s = []

    async def drive():
        loop = asyncio.get_running_loop()
        failed = loop.create_future()
        connections = [
            await loop.create_connection(
                lambda: _Till(requests, waits_s, failed), "127.0.0.1", port
            )
            for _ in range(_CONNECTIONS)
        ]
        waits_s.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(failed, _TURN_S)
        for transport, _ in connections:
            transport.abort()

    uvloop.run(drive())
    return waits_s


def _requests(carts):
    form = f"GET {_PATH}?{{}} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
    return [form.format(urlencode({"item": cart}, doseq=True)).encode() for cart in carts]
