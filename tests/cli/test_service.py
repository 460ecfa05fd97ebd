import re
import signal
import socket
from datetime import datetime
from pathlib import Path

import httpx
import pytest

import streamminer as sm
from tests.cli.commands import ALL_RULES, SALES, call, counts, records, saved, started
from tests.servers import wait_until


def url_of(process):
    return next(filter(None, (re.search(r"http://[\d.]+:\d+", line) for line in process.stderr)))[0]


def published(baskets):
    return f'"baskets":{baskets},' in call("status", "--format", "jsonl").stdout


@pytest.mark.usefixtures("servers")
def test_a_fed_file_comes_out_as_mine_reads_it():
    flags = *ALL_RULES, "--segment-by", "Shop", "--ignore", "bag"
    assert call("status").exit_code == 1
    assert "published nothing" in call("rules").stderr
    assert call("feed", saved("sales.csv", SALES), *flags, "--rate", "100").exit_code == 0
    with started("run", *flags) as service:
        url = url_of(service)
        wait_until(lambda: published(3), what="three baskets")
        assert counts(records("rules", *flags)) == counts(records("mine", "sales.csv", *flags))
        wait_until(lambda: call("rules", "--segment", "north").exit_code == 0)
        assert set(counts(records("rules", "--segment", "north")).values()) == {(1, 1)}
        wait_until(lambda: records("recommend", "cake")[0]["because"], what="a model")
        assert records("recommend", "cake", "--limit", "1")[0]["item"] == "milk"
        assert [each["item"] for each in records("recommend", "cake", "--exclude", "milk")] == [
            "tea"
        ]
        catalog = "--catalog", saved("catalog.csv", "item,aisle\ntea,hot\nmilk,cold\ncake,sweet")
        for flag, items in ("--category", ["tea"]), ("--without-category", ["milk", "cake"]):
            assert [each["item"] for each in records("recommend", *catalog, flag, "hot")] == items
        assert "learning. There is not yet enough history" in call("status").stdout
        assert records("drift") == []
        assert records("status")[0]["messages"] == {"basket": 3}
        assert {each["verdict"] for each in records("doctor", *flags)} == {"ok"}
        assert httpx.get(f"{url}/readyz", trust_env=False).status_code == 200
        unknown = call("status", "--segment", "west")
        assert (unknown.exit_code, "no segment west" in unknown.stderr) == (2, True)
        service.terminate()
        assert service.wait(30) == 0
        assert service.stdout.read() == ""


@pytest.mark.usefixtures("servers")
def test_a_simulated_feed_gives_python_and_the_service_the_same_answers(redis_url, name):
    shape = "--days", "5", "--baskets-per-day", "1500", "--change", "milk,confidence=0,day=3"
    sales = records("simulate", *shape)
    miner, cart = sm.StreamMiner(window="2d"), ["diapers", "pasta"]
    miner.add(
        [each["items"] for each in sales], [datetime.fromisoformat(each["ts"]) for each in sales]
    )
    expected = [
        (item, pytest.approx(score), because.count)
        for item, score, because in miner.recommend(cart)
    ]

    def told(answer):
        return [
            (each["item"], each["score"], (each["because"] or {}).get("count")) for each in answer
        ]

    assert call("simulate", *shape, "--send").exit_code == 0
    assert Path(f"{name}.transactions.truth.json").is_file()
    with started("run", "--window", "2d") as service, sm.Client(redis_url, name) as client:
        url = f"{url_of(service)}/v1/recommendations"

        def over_http():
            return httpx.get(url, params={"item": cart}, trust_env=False).json()

        wait_until(lambda: told(over_http().get("recommendations", [])) == expected)
        assert told(records("recommend", *cart)) == expected
        wait_until(lambda: told(client.recommend(cart)["recommendations"]) == expected)
        (incident,) = miner.drift()
        assert records("drift") == [incident | {"backfill": True}]
        assert "milk vanished" in call("drift").stdout
        assert ',vanished,"",milk,' in call("drift", "--format", "csv").stdout


def test_a_role_waits_for_its_server_and_stops_on_ctrl_c():
    with started("api") as api:
        url = url_of(api)
        assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 200
        assert httpx.get(f"{url}/readyz", trust_env=False).status_code == 503
        api.send_signal(signal.SIGINT)
        assert api.wait(30) == 0


def test_a_port_in_use_is_bad_usage():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with started("api", "--port", port) as api:
            assert api.wait(30) == 2
            assert "pass another --port" in api.stderr.read()


def test_the_demo_tells_of_rules_and_drift_serves_them_and_stops_on_ctrl_c():
    with started("demo", "--speed", "2e6") as demo:
        url = url_of(demo)
        assert re.match(r"2017-01-\d\d  \+ .+ => .+  lift \d", demo.stdout.readline())
        wait_until(lambda: httpx.get(f"{url}/v1/rules", trust_env=False).json().get("rules"))
        assert any(
            re.match(r"2017-\d\d-\d\d  ! drift: .+ of baskets", line) for line in demo.stdout
        )
        assert httpx.get(f"{url}/v1/drift", trust_env=False).json()["incidents"]
        demo.send_signal(signal.SIGINT)
        assert re.search(r"baskets  [\d,]+ rules\n$", demo.communicate(timeout=30)[0])
        assert demo.returncode == 0
