"""A pipeline's status as Prometheus metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamminer.pipeline.checkpoint import DriftState
from streamminer.times import SECOND_US, to_us

# These fall as well as rise, so no counter can hold them.
_PENDING = ("unmined", "waiting")
_COUNTERS = {
    "read": "Messages read from the input topic: the sum of those settled and those pending.",
    "lost": "Messages that Kafka deleted before they were read, at most.",
}
_GAUGES = {
    "lag": "Messages that Kafka holds and the window has not seen.",
    "generation": "The last generation that was published.",
    "baskets": "Baskets in the window.",
    "rules": "Strong rules.",
    "min_count": "The count for which the rules are exact.",
}


@dataclass(frozen=True)
class StatusMetrics:
    """A collector of one reading of the status."""

    status: dict[str, Any]
    now_us: int

    def collect(self) -> Iterator[Metric]:
        """Give the metrics. Those of the window are missing until it has been published."""
        status = self.status
        for name, about in _COUNTERS.items():
            yield CounterMetricFamily(f"streamminer_messages_{name}", about, status[name])
        yield from self._outcomes()
        publishing = status["state"] == "running"
        yield _gauge("publishing", "1 while the miner publishes, else 0.", publishing)
        yield from (_gauge(name, _GAUGES[name], status[name]) for name in _GAUGES if name in status)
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
        states = GaugeMetricFamily("streamminer_drift_state", about, labels=["state"])
        for state in get_args(DriftState.__annotations__["state"]):
            states.add_metric([state], state == drift["state"])
        about = "Drift incidents that are open."
        return states, _gauge("drift_open_incidents", about, drift["open_incidents"])

    def _age(self, name: str, about: str, field: str) -> Metric:
        age_us = self.now_us - to_us(datetime.fromisoformat(self.status[field]))
        return _gauge(f"{name}_seconds", about, age_us / SECOND_US)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamminer_{name}", about, value)
