import socket
from contextlib import closing

import httpx
import pytest

from streamminer.errors import InputError, UnavailableError
from streamminer.settings import Settings
from streamminer.web.connections import MAX_BODY_BYTES
from streamminer.web.server import Server
from tests.web.shop import Shop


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
        ("GET /v1/rules?segment=" + "s" * 1_001, None, 400, "<= 1000"),
        ("POST /v1/recommendations", b'{"items": [%b1]}' % (b"1," * 10_000), 400, "<= 10000"),
        ("GET /v1/rules?limit=many", None, 400, "limit"),
        ("GET /v1/recommendations?limit=0", None, 400, "limit"),
        ("GET /v1/recommendations?itme=bread", None, 400, "did you mean item?"),
        ("GET /v1/recommendations?limit=1&limit=2", None, 400, "only one value"),
        ("GET /v1/recommendations?item=caf%E9", None, 400, "UTF-8"),
        ("GET /v1/recommendations?category=Fruit", None, 400, "catalog"),
        ("GET /v1/rules?with_itme=tea", None, 400, "did you mean with_item?"),
        ("GET /v1/rules?where=lyft>2", None, 400, "did you mean lift?"),
        ("GET /v1/rules?fdr=5", None, 400, "fdr: expected a fraction"),
        ("GET /v1/rules?" + "where=lift>1&" * 101, None, 400, "at most 100"),
        ("GET /v1/itemsets?non_redundant=true", None, 400, "is for rules"),
        ("GET /v1/drift?since=yesterday", None, 400, "since: expected a time"),
        ("GET /v1/drift?segment=west", None, 404, "no such segment"),
        ("GET /v1/segments?limit=1", None, 400, "it takes none"),
        ("POST /v1/recommendations", b'{"item": ["tea"]}', 400, "did you mean items?"),
        ("POST /v1/recommendations/batch", b"{}", 400, "carts"),
        ("POST /v1/recommendations/batch", b'{"carts": [%b[]]}' % (b"[]," * 1000), 400, "1000"),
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
        paths = "/healthz", "/v1/status", "/metrics", "/readyz", "/v1/rules", "/v1/recommendations"
        return [new_shop.http.get(path).status_code for path in paths]

    assert statuses() == [200, 200, 200, 503, 503, 503]
    new_shop.sell("tea")
    assert statuses() == [200] * 6


@pytest.mark.parametrize(("failure", "status"), [(UnavailableError, 503), (KeyError, 500)])
def test_the_last_rules_are_served_while_the_store_fails(shop, monkeypatch, failure, status):
    def fail(*_, **__):
        raise failure("away")

    shop.get("/v1/rules")
    monkeypatch.setattr(shop.store, "read_segment", fail)
    assert shop.http.get("/v1/rules").json()["total"] == 4
    response = shop.http.get("/v1/status", headers={"connection": "close"})
    assert response.json()["error"]["status"] == status


def test_rules_and_drift_outlast_the_store_even_if_nobody_had_asked(new_shop, monkeypatch):
    def fail(*_, **__):
        raise UnavailableError("away")

    new_shop.sell("tea milk", "tea milk")
    for read in ("read_segment", "read_blobs"):
        monkeypatch.setattr(new_shop.store, read, fail)
    assert (new_shop.get("/v1/rules")["total"], new_shop.get("/v1/drift")["total"]) == (2, 0)


def test_probes_ignore_parameters(shop):
    assert shop.get("/healthz", t=1) == {"status": "ok"}
    assert shop.http.head("/readyz?%ff").status_code == 200


def test_a_body_may_have_a_byte_order_mark_and_nulls(shop):
    body = '\ufeff{"items": ["bread"], "segment": null, "exclude": null, "limit": null}'
    answer = shop.http.post("/v1/recommendations?limit=1", content=body).json()
    assert [each["item"] for each in answer["recommendations"]] == ["butter"]


def test_a_taken_port_is_refused_unless_any_will_do(new_shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(port=taken.getsockname()[1])
        with pytest.raises(InputError, match="pass another --port"):
            Server(new_shop.lookups, settings)
        with closing(Server(new_shop.lookups, settings, or_any_port=True)) as server:
            assert httpx.get(f"{server.url}/healthz", trust_env=False).status_code == 200
