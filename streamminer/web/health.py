"""A process's own health checks and metrics. They tell nothing of the data, so they are open."""

import socket
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamminer.errors import InputError
from streamminer.pipeline.pulse import Pulse

_STOP_WITHIN_S = 0.1
_FIELDS = {
    "steps": (CounterMetricFamily, "steps", "Steps of the role's loop."),
    "errors": (CounterMetricFamily, "errors", "Steps that did not reach a server."),
    "busy_s": (CounterMetricFamily, "busy_seconds", "Processor time of the loop's thread."),
    "ready": (GaugeMetricFamily, "ready", "1 while the role reaches its servers, else 0."),
    "hung": (GaugeMetricFamily, "hung", "1 while the role gives no sign of life, else 0."),
}


@dataclass(frozen=True)
class Health:
    """The pulses of a process's roles, and the ids of it and of its children, each by name."""

    pulses: Mapping[str, Pulse]
    pids: Mapping[str, int]

    def answer(self, path: str) -> tuple[int, bytes]:
        """Give a path's status and body. A check that fails names the roles at fault."""
        if path == "/metrics":
            return 200, generate_latest(self)
        if path not in ("/healthz", "/readyz"):
            return 404, b"try /healthz, /readyz or /metrics\n"
        faults = [
            f"{role} {'has hung' if pulse.hung else 'is not ready'}\n"
            for role, pulse in self.pulses.items()
            if pulse.hung or (path == "/readyz" and not pulse.ready)
        ]
        return (503, "".join(faults).encode()) if faults else (200, b"ok\n")

    def collect(self) -> Iterator[Metric]:
        """Give each role's metrics, and on Linux the usual ones of each process."""
        for field, (kind, name, about) in _FIELDS.items():
            family = kind(f"streamminer_role_{name}", about, labels=["role"])
            for role, pulse in self.pulses.items():
                family.add_metric([role.lower()], getattr(pulse, field))
            yield family
        yield from self._process_metrics()

    def _process_metrics(self) -> Iterable[Metric]:
        """Give each metric once, with a sample for each process."""
        merged: dict[str, Metric] = {}
        for name, pid in self.pids.items():
            for each in ProcessCollector(pid=partial(int, pid), registry=None).collect():
                family = merged.setdefault(
                    each.name, Metric(each.name, each.documentation, each.type)
                )
                family.samples += [one._replace(labels={"process": name}) for one in each.samples]
        return merged.values()


class _Listener(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, health: Health, host: str, port: int) -> None:
        self.health = health
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, *_: Any) -> None:
        """Keep a probe that hangs up early out of the log."""


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = 5

    def do_GET(self) -> None:
        status, body = self.server.health.answer(self.path.partition("?")[0])
        self.send_response_only(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Keep probes out of the log."""


@contextmanager
def serving(health: Health, host: str, port: int) -> Iterator[None]:
    """Answer for a process on a port, until the block ends."""
    try:
        listener = _Listener(health, host, port)
    except OSError as error:
        advice = "pass another --health-port or --host"
        raise InputError(f"cannot listen on {host}:{port} ({error.strerror}): {advice}") from None
    with listener:
        threading.Thread(target=listener.serve_forever, args=[_STOP_WITHIN_S], daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown()
