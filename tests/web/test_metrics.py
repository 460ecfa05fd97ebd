"""What the metrics say, above all when something is wrong."""

import math
from contextlib import closing

import pytest
from prometheus_client import generate_latest

from streamminer.web.metrics import StatusMetrics
from tests.web.shop import Shop


@pytest.fixture
def empty_shop():
    with closing(Shop()) as shop:
        yield shop


@pytest.fixture
def shop(empty_shop):
    empty_shop.sell("tea milk", "tea milk")
    return empty_shop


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


def test_metrics_account_for_every_message(empty_shop):
    sale = {"id": 1, "items": ["tea"]}
    empty_shop.send(sale, sale, {"id": 2, "void": True}, {"items": 3}, {"items": ["bag"]})
    empty_shop.sell("tea milk", "tea milk")
    empty_shop.send({"items": ["cake"]})
    metrics = empty_shop.metrics()
    assert {
        name: n for name, n in metrics.items() if name.startswith("messages") and ":" in name and n
    } == {
        "messages_total:basket": 3,
        "messages_total:repeat": 1,
        "messages_total:void": 1,
        "messages_total:empty": 1,
        "messages_total:rejected:invalid": 1,
        "messages_pending:unmined": 1,
    }
    gauges = {"lag": 1, "baskets": 3, "rules": 2, "min_count": 2, "min_count_raised": 0}
    assert metrics.items() >= {"messages_read_total": 8, "publishing": 1, **gauges}.items()


def test_metrics_show_a_raised_threshold_and_old_rules():
    with closing(Shop(max_published=20)) as shop:
        shop.send(*[{"ts": "2020-01-01T00:00:00Z", "items": list("abcdefgh")}] * 2)
        shop.send(*[{"ts": "2020-01-01T00:00:00Z", "items": ["tea"]}] * 200)
        shop.miner.read(ended=True)
        shop.sell()
        metrics = shop.metrics()
    assert (metrics["min_count_raised"], metrics["min_count"]) == (1, 3)
    assert metrics["rules_age_seconds"] > 4 * 365 * 86_400 > metrics["miner_silence_seconds"]
