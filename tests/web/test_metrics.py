"""What the metrics say when something is wrong."""

import math
from contextlib import closing

import pytest
from prometheus_client import generate_latest

from streamminer.web.metrics import StatusMetrics
from tests.web.shop import Shop


@pytest.fixture
def shop():
    with closing(Shop()) as shop:
        shop.sell("tea milk", "tea milk")
        yield shop


def reasons(metrics):
    return [name for name, value in metrics.items() if name.startswith("stale:") and value]


def test_lag_is_unknown_while_no_ingest_worker_runs(shop):
    assert (shop.metrics()["lag"], reasons(shop.metrics())) == (0, [])
    shop.ingest.close()
    assert math.isnan(shop.metrics()["lag"])
    assert reasons(shop.metrics()) == ["stale:no ingest"]


def test_mining_times_gaps_and_backpressure_follow_the_status(shop):
    status = shop.get("/v1/status")
    troubled = {"gaps": 2, "held_back": True, "refresh_s": 0.25, "rerun_s": 4}
    assert troubled.keys() <= status.keys()
    lines = generate_latest(StatusMetrics(status | troubled, 0)).decode().splitlines()
    wanted = "gaps_total 2.0", "held_back 1.0", "refresh_seconds 0.25", "rerun_seconds 4.0"
    assert {f"streamminer_{each}" for each in wanted} <= set(lines)
