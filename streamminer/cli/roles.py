"""The commands that run the service."""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from streamminer.cli.children import Child
from streamminer.cli.logs import start_service_log
from streamminer.cli.options import command
from streamminer.pipeline.pulse import Pulse
from streamminer.pipeline.service import Loop, run_loops
from streamminer.settings import (
    DriftSettings,
    FeedSettings,
    HttpSettings,
    ItemSettings,
    PublishSettings,
    RedisSettings,
    ServerSettings,
    Settings,
    WindowSettings,
)

log = logging.getLogger(__name__)

_WRITER = ServerSettings, "rejected_payload", "max_lead"
_INGEST = *_WRITER, "start_from", "ingest_workers", FeedSettings
_MINER = *_WRITER, WindowSettings, PublishSettings, DriftSettings, ItemSettings
_API = HttpSettings, "name", RedisSettings, ItemSettings
_PROCESS = "host", "health_port", "log_format"
_NAP_S = 0.05


@command(*_INGEST, *_MINER, *_API, *_PROCESS, service=True)
def run(settings: Settings) -> None:
    """Run ingest, the miner and the API together, on Kafka and Redis.

    \b
    Example:
      streamminer run --window 7d --min-support 0.1%
    """
    _serve(settings, "ingest", "miner", "API")


@command(*_INGEST, *_PROCESS, service=True)
def ingest(settings: Settings) -> None:
    """Store the input topic's receipts in Redis.

    \b
    Example:
      streamminer ingest --input-topic orders --preset shopify
    """
    _serve(settings, "ingest")


@command(*_MINER, *_PROCESS, service=True)
def miner(settings: Settings) -> None:
    """Count the window in Redis, and publish its rules and drift.

    \b
    Example:
      streamminer miner --window 100000 --min-confidence 0.5
    """
    _serve(settings, "miner")


@command(*_API, *_PROCESS, service=True)
def api(settings: Settings) -> None:
    """Serve the HTTP API and the dashboard.

    \b
    Example:
      streamminer api --port 9000
    """
    _serve(settings, "API")


def stop_on_signals() -> threading.Event:
    """Give an event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def pause(stop: threading.Event, length_s: float = math.inf) -> None:
    """Wait on the main thread, for some time or until ``stop`` is set.

    It naps, because nothing else is sure to wake for Ctrl-C: importing Polars makes waits on locks
    resume after that signal, without running Python's handler.
    """
    end_s = time.monotonic() + length_s
    while not stop.is_set() and (left_s := end_s - time.monotonic()) > 0:
        time.sleep(min(left_s, _NAP_S))


@contextmanager
def running(
    loops: Mapping[str, Loop], stop: threading.Event, pulses: Mapping[str, Pulse] | None = None
) -> Iterator[None]:
    """Run loops beside a block. One that fails sets ``stop``, and raises when the block ends."""
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run_loops, loops, stop, pulses)
        try:
            yield
        finally:
            stop.set()
        outcome.result()


def _serve(settings: Settings, *roles: str) -> None:
    if "API" in roles:
        settings.check_access()
    stop = stop_on_signals()
    with ExitStack() as stack:
        # Children start first, so that their imports overlap with this process's.
        children = {
            name: stack.enter_context(closing(Child(name, partial(_work, settings, name), stop)))
            for name in _children(settings, roles)
        }
        own = {role: Pulse() for role in roles if not (children and role == "ingest")}
        pulses = {name: child.pulse for name, child in children.items()} | own
        if settings.health_port:
            from streamminer.web.health import Health, serving

            pids = {"main": os.getpid()} | {name: child.pid for name, child in children.items()}
            stack.enter_context(serving(Health(pulses, pids), settings.host, settings.health_port))
        loops = _loops(settings, own, stack)
        log.info("Pipeline %s: running %s.", settings.name, ", ".join(pulses))
        with running({**children, **loops}, stop, own):
            pause(stop)
    log.info("Stopped.")


def _children(settings: Settings, roles: Collection[str]) -> list[str]:
    """Name the ingest workers that need a process of their own."""
    if "ingest" in roles and settings.ingest_workers > 1:
        return [f"ingest-{number + 1}" for number in range(settings.ingest_workers)]
    return ["ingest"] if "ingest" in roles and len(roles) > 1 else []


def _work(settings: Settings, name: str, pulse: Pulse) -> None:
    """Be one ingest worker, in a child."""
    stop = stop_on_signals()
    start_service_log(settings, name)
    with ExitStack() as stack:
        loop = _loops(settings, ["ingest"], stack)["ingest"]
        with running({name: loop}, stop, {name: pulse}):
            pause(stop)


def _loops(settings: Settings, roles: Collection[str], stack: ExitStack) -> dict[str, Loop]:
    """Make the loops of some roles, importing only what those need."""
    from streamminer.adapters import connect_broker, connect_store

    broker = stack.enter_context(closing(connect_broker(settings)))
    store = stack.enter_context(closing(connect_store(settings)))
    loops: dict[str, Loop] = {}
    if "ingest" in roles:
        from streamminer.pipeline.ingest import Ingest

        loops["ingest"] = Ingest(broker, store, settings)
    if "miner" in roles:
        from streamminer.pipeline.miner import Miner

        loops["miner"] = Miner(broker, store, settings)
    if "API" in roles:
        from streamminer.pipeline.lookups import Lookups
        from streamminer.sources.items import ItemRules
        from streamminer.web.server import Server

        lookups = Lookups(store, ItemRules(settings), settings.catalog)
        server = loops["API"] = Server(lookups, settings)
        log.info("The dashboard and the API are at %s", server.url)
    return loops
