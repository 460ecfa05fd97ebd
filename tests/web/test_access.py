"""Tokens and names. The rules for other addresses are tried on the application, with no socket."""

import asyncio
import re
from contextlib import closing
from pathlib import Path

import httpx
import pytest

import streamminer
from streamminer.adapters import connect_store
from streamminer.errors import InputError
from streamminer.pipeline.lookups import Lookups
from streamminer.settings import HttpSettings, Settings, parse
from streamminer.sources.items import ItemRules
from streamminer.web import server
from streamminer.web.app import create_app
from streamminer.web.endpoints import ENDPOINTS
from tests.servers import free_port
from tests.web.shop import Shop

TOKEN = "swordfish"
OPEN = {"host": "0.0.0.0", "allow_anonymous": True}
PROXIED = {"allowed_hosts": ["https://Rules.shop.example:8443/", "*.tills.example, api.retail"]}


@pytest.fixture(scope="module")
def shop():
    with closing(Shop(api_token=TOKEN)) as shop:
        shop.sell("tea milk", "tea milk")
        yield shop


def ask(lookups, settings, path, **headers):
    async def get():
        transport = httpx.ASGITransport(create_app(lookups, parse(HttpSettings, settings)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.get(path, headers=headers)

    return asyncio.run(get())


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "10.1.2.3", "localhost.shop.example"])
def test_off_loopback_it_needs_a_token_or_an_opt_out_before_it_listens(shop, monkeypatch, host):
    monkeypatch.setattr(server, "_listen", None)
    with pytest.raises(InputError, match=r"api_token.*allow_anonymous"):
        server.Server(shop.lookups, Settings(host=host))
    for consent in ({"api_token": TOKEN}, {"allow_anonymous": True}):
        parse(HttpSettings, {"host": host, **consent}).check_access()


@pytest.mark.parametrize(
    ("name", "value"), [("api_token", "sword fish"), ("allowed_hosts", "shop.example/rules")]
)
def test_a_setting_that_no_request_could_meet_is_named(shop, name, value):
    with pytest.raises(InputError, match=name) as refusal:
        create_app(shop.lookups, parse(HttpSettings, {name: value}))
    assert "sword" not in str(refusal.value)


def test_all_but_probes_and_the_dashboards_files_needs_the_token(shop):
    others = "/openapi.json", "/dashboard/items", "/nothing", "/dashboard/static/%2e%2e/items"
    others += "/", "/dashboard/static/main.js"
    requests = [each[:2] for each in ENDPOINTS] + [("GET", path) for path in others]
    with httpx.Client(base_url=shop.server.url, trust_env=False) as stranger:
        statuses = {path: stranger.request(method, path).status_code for method, path in requests}
    assert {path: status for path, status in statuses.items() if status != 401} == {
        **dict.fromkeys(["/healthz", "/readyz", "/", "/dashboard/static/main.js"], 200),
        "/dashboard/static/%2e%2e/items": 404,
    }
    document = shop.get("/openapi.json")
    assert document["security"] == [{"token": []}]
    assert document["paths"]["/readyz"]["get"]["security"] == []


@pytest.mark.parametrize(
    "given",
    [b"", b"Bearer", b"Bearer swordfis", b"Bearer swordfish1", b"Basic swordfish", b"a \xff"],
)
def test_only_the_token_itself_will_do(shop, given):
    response = shop.http.get("/v1/rules", headers={"Authorization": given})
    assert response.status_code == response.json()["error"]["status"] == 401
    assert response.headers["www-authenticate"] == "Bearer"
    assert "sword" not in response.text
    assert shop.http.get("/metrics", headers={"Authorization": f"bearer  {TOKEN}"}).is_success


def test_the_opt_out_does_not_undo_a_token(shop):
    assert ask(shop.lookups, OPEN | {"api_token": TOKEN}, "/v1/rules").status_code == 401


@pytest.mark.parametrize(
    ("settings", "host", "origin", "served"),
    [
        ({}, "localhost:9000", None, True),
        ({}, "[::1]", "http://127.0.0.1:3000", True),
        ({}, "shop.example", None, False),
        ({}, "api", None, False),
        ({}, "localhost.shop.example", None, False),
        ({}, "127.0.0.1.shop.example:8080", None, False),
        ({}, "localhost", "https://shop.example", False),
        ({}, "localhost", "null", False),
        (OPEN, "10.1.2.3:8080", "http://10.1.2.3:8080", True),
        (OPEN, "[fd00::7]:8080", None, True),
        (OPEN, "api:8080", "http://api:8080", True),
        (OPEN, "api.retail.svc", None, True),
        (OPEN, "api.retail.svc.cluster.local.", None, True),
        (OPEN, "api.svc.shop.example", None, False),
        (OPEN, "shop.example", "http://shop.example", False),
        (OPEN, "10.1.2.3", "http://203.0.113.9", False),
        (OPEN, "api", "null", False),
        (OPEN | {"host": "api.shop.example"}, "api.shop.example", None, True),
        (OPEN | {"allowed_hosts": "*"}, "shop.example", None, True),
        (PROXIED, "rules.shop.example", None, True),
        (PROXIED, "127.0.0.1:8080", "https://rules.shop.example", True),
        (PROXIED, "api.retail", "https://t7.tills.example", True),
        (PROXIED, "rules.shop.example.test", None, False),
        (PROXIED, "mytills.example", None, False),
    ],
)
def test_only_its_own_names_are_served_except_to_probes(shop, settings, host, origin, served):
    headers = {"host": host} | ({"origin": origin} if origin else {})
    for path in ("/v1/segments", "/"):
        response = ask(shop.lookups, settings, path, **headers)
        assert response.status_code == (200 if served else 403)
        assert served or "allowed_hosts" in response.json()["error"]["message"]
    assert ask(shop.lookups, settings, "/readyz", **headers).json() == {"status": "ready"}


def test_no_reply_or_log_tells_a_secret_while_redis_is_away(caplog):
    settings = parse(Settings, {"redis": f"redis://miner:{TOKEN}@127.0.0.1:{free_port()}"})
    with closing(connect_store(settings)) as store:
        lookups = Lookups(store, ItemRules(settings))
        for path in ("/v1/status", "/v1/recommendations"):
            response = ask(lookups, {"api_token": TOKEN}, path, authorization=f"Bearer {TOKEN}")
            assert response.status_code == 503
            assert TOKEN not in response.text + caplog.text
        assert ask(lookups, {}, "/readyz").json()["error"]["message"] == "not ready"


def test_the_package_has_no_way_to_unpickle():
    ways = re.compile(
        r"\b(import|from) (_?pickle|cloudpickle|dill|joblib|marshal|shelve)\b"
        r"|allow_pickle(?!=False)|read_pickle|\.deserialize\(|(?<![.\w])(eval|exec)\("
    )
    sources = [*Path(streamminer.__file__).parent.rglob("*.py")]
    assert len(sources) > 100
    assert [path.name for path in sources if ways.search(path.read_text("utf-8"))] == []
