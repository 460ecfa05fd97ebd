"""The alert rules and the dashboard, against real metrics and Prometheus's own tool."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from streamminer.pipeline.pulse import Pulse
from streamminer.web.health import Health
from tests.web.shop import Shop

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
ALERTS = yaml.safe_load((PROMETHEUS / "alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


@pytest.fixture(scope="module")
def promtool():
    def run(*arguments, text=""):
        command = [ROOT / "services/promtool/run", *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if "promtool is missing" in done.stderr:
            pytest.skip(done.stderr)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture(scope="module")
def scraped():
    """What the API's /metrics and a health port's give."""
    with closing(Shop()) as shop:
        shop.send({"items": 3})
        shop.sell("tea milk", "tea milk")
        own = Health({"miner": Pulse()}, {"main": os.getpid(), "ingest": os.getpid()})
        return shop.http.get("/metrics").text + own.answer("/metrics")[1].decode()


def test_every_metric_and_label_that_is_asked_for_exists(scraped):
    asked = " ".join([*QUERIES, *(alert["expr"] for alert in ALERTS)])
    prefixes = "streamminer|process" if Path("/proc").exists() else "streamminer"
    for pattern in (rf"\b(?:{prefixes})_\w+", r'(?:outcome|reason)="[\w ]+"'):
        assert set() < set(re.findall(pattern, asked)) <= set(re.findall(pattern, scraped))


def test_every_alert_has_its_section_in_the_manual_and_a_test():
    names = {alert["alert"] for alert in ALERTS}
    manual = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"^### (Streamminer\w+)$", manual, re.MULTILINE)) == names
    assert (
        set(re.findall(r"Streamminer\w+", (PROMETHEUS / "alerts.test.yaml").read_text())) == names
    )


def test_metrics_follow_the_conventions(promtool, scraped):
    # It keeps the name of its setting, though the suffix is by convention a histogram's.
    promtool("check", "metrics", text=scraped.replace("streamminer_min_count ", "threshold "))


def test_alerts_fire_when_they_should_and_not_otherwise(promtool):
    promtool("test", "rules", PROMETHEUS / "alerts.test.yaml")


def test_the_scrape_configuration_is_valid(promtool):
    promtool("check", "config", "--syntax-only", PROMETHEUS / "prometheus.yaml")


def test_the_dashboards_queries_are_valid(promtool, tmp_path):
    rules = [
        {"record": f"query{at}", "expr": re.sub(r"\$__\w+", "5m", query)}
        for at, query in enumerate(QUERIES)
    ]
    (file := tmp_path / "rules.yaml").write_text(
        json.dumps({"groups": [{"name": "all", "rules": rules}]})
    )
    promtool("check", "rules", file)
