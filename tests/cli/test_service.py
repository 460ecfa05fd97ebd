import re
import signal
import socket

import httpx
import pytest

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
        assert records("recommend", "cake", "--limit", "1")[0]["item"] == "milk"
        assert records("status")[0]["messages"] == {"basket": 3}
        assert {each["verdict"] for each in records("doctor", *flags)} == {"ok"}
        assert httpx.get(f"{url}/readyz", trust_env=False).status_code == 200
        unknown = call("status", "--segment", "west")
        assert (unknown.exit_code, "no segment west" in unknown.stderr) == (2, True)
        service.terminate()
        assert service.wait(30) == 0
        assert service.stdout.read() == ""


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


def test_the_demo_tells_of_rules_serves_them_and_stops_on_ctrl_c():
    with started("demo", "--speed", "2e6") as demo:
        url = url_of(demo)
        assert re.match(r"2017-01-\d\d  \+ .+ => .+  lift \d", demo.stdout.readline())
        wait_until(lambda: httpx.get(f"{url}/v1/rules", trust_env=False).json().get("rules"))
        demo.send_signal(signal.SIGINT)
        assert re.search(r"baskets  [\d,]+ rules\n$", demo.communicate(timeout=30)[0])
        assert demo.returncode == 0
