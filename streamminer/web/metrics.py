"""A pipeline's status as Prometheus metrics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamminer.pipeline.state.checkpoint import DriftState
from streamminer.pipeline.state.status import Staleness
from streamminer.times import SECOND_US, to_us

# These fall as well as rise, so no counter can hold them.
_PENDING = ("unmined", "waiting")
# Each is a key of the status, with its metric's name and meaning.
_COUNTERS = {
    "read": ("messages_read", "Messages read from the input topic: settled or pending."),
    "lost": ("messages_lost", "Messages that Kafka deleted before they were read, at most."),
    "gaps": ("gaps", "Stretches of the feed that could not be read, and that the window lacks."),
}
_GAUGES = {
    "lag": ("lag", "Messages that Kafka holds and the window has not seen. NaN without ingest."),
    "held_back": ("held_back", "1 while ingest waits for the miner to catch up, else 0."),
    "generation": ("generation", "The last generation that was published."),
    "baskets": ("baskets", "Baskets in the window."),
    "rules": ("rules", "Strong rules."),
    "min_count": ("min_count", "The count for which the rules are exact."),
    "refresh_s": ("refresh_seconds", "How long the last generation took to mine and store."),
    "rerun_s": ("rerun_seconds", "How long the window last took to mine from scratch."),
}


@dataclass(frozen=True)
class StatusMetrics:
    """A collector of one reading of the status."""

    status: dict[str, Any]
    now_us: int

    def collect(self) -> Iterator[Metric]:
        """Give the metrics. Those of the window are missing until it has been published."""
        status = self.status
        if status["stale"] == "no ingest":  # Only ingest sees how much Kafka holds.
            status = status | {"lag": math.nan}
        for kind, table in (CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES):
            for key, (name, about) in table.items():
                if key in status:
                    yield kind(f"streamminer_{name}", about, status[key])
        yield from self._outcomes()
        about = "1 for the reason that the rules are not keeping up, else 0."
        yield _one_of("stale", about, "reason", Staleness, status["stale"])
        publishing = status["state"] == "running"
        yield _gauge("publishing", "1 while the miner publishes, else 0.", publishing)
        if "generation" in status:
            about = "1 while the budget holds min_count above what the settings ask, else 0."
            yield _gauge("min_count_raised", about, bool(status["raised_from"]))
            yield self._age("miner_silence", "Time since the miner last wrote.", "written_at")
            yield from self._drift()
        if model := status.get("model"):
            about = "Time since the window that the model was fitted to."
            yield _gauge("model_age_seconds", about, model["age_s"])
        if status.get("window_end"):
            yield self._age("rules_age", "Time since the end of the window.", "window_end")

    def _outcomes(self) -> tuple[Metric, Metric]:
        counts = dict(self.status["messages"])
        about = "Messages that are stored but not yet mined, or wait for the clock."
        pending = GaugeMetricFamily("streamminer_messages_pending", about, labels=["outcome"])
        for outcome in _PENDING:
            pending.add_metric([outcome], counts.pop(outcome, 0))
        about, labels = "Messages by what became of them.", ["outcome", "reason"]
        settled = CounterMetricFamily("streamminer_messages", about, labels=labels)
        for outcome, count in counts.items():
            settled.add_metric(outcome.partition(":")[::2], count)
        return settled, pending

    def _drift(self) -> tuple[Metric, Metric]:
        drift, about = self.status["drift"], "1 for the state that the drift monitor is in, else 0."
        states = _one_of(
            "drift_state", about, "state", DriftState.__annotations__["state"], drift["state"]
        )
        about = "Drift incidents that are open."
        return states, _gauge("drift_open_incidents", about, drift["open_incidents"])

    def _age(self, name: str, about: str, field: str) -> Metric:
        age_us = self.now_us - to_us(datetime.fromisoformat(self.status[field]))
        return _gauge(f"{name}_seconds", about, age_us / SECOND_US)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamminer_{name}", about, value)


def _one_of(name: str, about: str, label: str, literal: object, value: str | None) -> Metric:
    family = GaugeMetricFamily(f"streamminer_{name}", about, labels=[label])
    for each in get_args(literal):
        family.add_metric([each], each == value)
    return family
