import json
import socket
from contextlib import closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.errors import InputError, UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.lookups import Lookups
from streamminer.pipeline.miner import Miner
from streamminer.ports import Record
from streamminer.settings import Settings, parse
from streamminer.sources.items import ItemRules
from streamminer.web.app import MAX_BODY_BYTES
from streamminer.web.server import Server

SETTINGS = {"port": 0, "min_count": 2, "segment_by": "store", "ignore": "bag"}


class Shop:
    """A pipeline in memory that a test steps by hand, behind a real HTTP server."""

    def __init__(self, **settings):
        self.settings = parse(Settings, SETTINGS | settings)
        self.broker, self.store = MemoryBroker(), MemoryStore()
        self.broker.create("pos.transactions", partitions=1)
        self.ingest = Ingest(self.broker, self.store, self.settings)
        self.miner = Miner(self.broker, self.store, self.settings)
        self.lookups = Lookups(self.store, ItemRules(self.settings))
        self.server = Server(self.lookups, self.settings)
        self.http = httpx.Client(base_url=self.server.url, trust_env=False)

    def send(self, *messages):
        records = [Record(None, json.dumps(each).encode()) for each in messages]
        self.broker.publish("pos.transactions", records)
        while self.ingest.step():
            pass

    def sell(self, *baskets, store="s1"):
        self.send(*({"store": store, "items": basket.split()} for basket in baskets))
        while self.miner.read():
            pass
        self.miner.refresh()
        self.server.step(0)

    def metrics(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {
            ":".join([name.removeprefix("streamminer_"), *filter(None, labels.values())]): value
            for family in families
            for name, labels, value, *_ in family.samples
        }

    def close(self):
        self.http.close()
        self.server.close()


@pytest.fixture
def new_shop():
    with closing(Shop()) as shop:
        yield shop


@pytest.fixture(scope="module")
def shop():
    with closing(Shop()) as shop:
        shop.sell(*["bread butter"] * 3, "bread", *["tea"] * 4)
        shop.sell(*["007 jam"] * 2, store="100%")
        yield shop


def test_a_recommendation_has_its_reason_and_generation(shop):
    answer = shop.http.get("/v1/recommendations?item=bread&limit=1").json()
    (best,) = answer["recommendations"]
    assert (best["item"], best["name"]) == ("butter", "butter")
    assert best["because"] == {"antecedent": ["bread"], "count": 3, "confidence": 0.75, "lift": 2.5}
    assert answer["segment"] == "all"
    assert answer["generation"] == shop.http.get("/v1/status").json()["generation"]


def test_get_and_post_agree_however_the_cart_is_written(shop):
    got = shop.http.get("/v1/recommendations?item=bread&item=007&limit=3").json()
    cart = {"items": ["007", " bread ", "bag", ""], "limit": 3}
    assert shop.http.post("/v1/recommendations", json=cart).json() == got
    assert {each["item"] for each in got["recommendations"]} == {"butter", "jam", "tea"}


def test_rules_come_in_pages_and_by_segment(shop):
    whole = shop.http.get("/v1/rules").json()
    page = shop.http.get("/v1/rules?limit=2&offset=1").json()
    assert whole["total"] == page["total"] == len(whole["rules"]) == 4
    assert page["rules"] == whole["rules"][1:3]
    store = shop.http.get("/v1/rules", params={"segment": "100%"}).json()
    assert sorted(rule["antecedent"] for rule in store["rules"]) == [["007"], ["jam"]]
    assert shop.http.get("/v1/status", params={"segment": store["segment"]}).json()["baskets"] == 2


@pytest.mark.parametrize(
    ("request_line", "body", "status", "message"),
    [
        ("GET /v1/nothing", None, 404, "Not Found"),
        ("DELETE /v1/rules", None, 405, "Not Allowed"),
        ("GET /v1/rules?segment=west", None, 404, "no such segment"),
        ("GET /v1/status?segment=west", None, 404, "no such segment"),
        ("GET /v1/rules?limit=many", None, 400, "limit"),
        ("GET /v1/recommendations?limit=0", None, 400, "limit"),
        ("GET /v1/recommendations?itme=bread", None, 400, "itme"),
        ("POST /v1/recommendations", b"", 400, "JSON object"),
        ("POST /v1/recommendations", b'["bread"]', 400, "JSON object"),
        ("POST /v1/recommendations", b'{"items": ["\xff"]}', 400, "JSON object"),
        ("POST /v1/recommendations", b'{"items": ' + b"[" * 100_000, 400, "JSON object"),
        ("POST /v1/recommendations", b'{"items": "bread"}', 400, "items"),
        ("POST /v1/recommendations", b" " * (MAX_BODY_BYTES + 1), 413, "1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_every_error_has_one_shape(shop, request_line, body, status, message):
    response = shop.http.request(*request_line.split(), content=body)
    error = response.json()["error"]
    assert response.status_code == error["status"] == status
    assert message in error["message"]


def test_it_is_healthy_at_once_and_ready_once_published(new_shop):
    def statuses():
        paths = "/healthz", "/v1/status", "/metrics", "/readyz", "/v1/rules"
        return [new_shop.http.get(path).status_code for path in paths]

    assert statuses() == [200, 200, 200, 503, 503]
    assert new_shop.metrics()["publishing"] == 0
    new_shop.sell("tea")
    assert statuses() == [200] * 5


@pytest.mark.parametrize(("failure", "status"), [(UnavailableError, 503), (KeyError, 500)])
def test_the_last_rules_are_served_while_the_store_fails(shop, monkeypatch, failure, status):
    def fail(*_, **__):
        raise failure("away")

    monkeypatch.setattr(shop.store, "read_segment", fail)
    assert shop.http.get("/v1/rules").json()["total"] == 4
    response = shop.http.get("/v1/status", headers={"connection": "close"})
    assert response.json()["error"]["status"] == status


def test_metrics_account_for_every_message(new_shop):
    sale = {"id": 1, "items": ["tea"]}
    new_shop.send(sale, sale, {"id": 2, "void": True}, {"items": 3}, {"items": ["bag"]})
    new_shop.sell("tea milk", "tea milk")
    new_shop.send({"items": ["cake"]})
    metrics = new_shop.metrics()
    assert {name: n for name, n in metrics.items() if ":" in name and n} == {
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


def test_a_taken_port_is_refused_unless_any_will_do(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(port=taken.getsockname()[1])
        with pytest.raises(InputError, match="pass another --port"):
            Server(shop.lookups, settings)
        with closing(Server(shop.lookups, settings, or_any_port=True)) as server:
            assert httpx.get(f"{server.url}/healthz", trust_env=False).status_code == 200
