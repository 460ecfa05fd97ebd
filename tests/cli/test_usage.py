import re
import subprocess
import sys
from pathlib import Path

import pytest

from streamminer.cli import main
from tests.cli.commands import NINE_BASKETS, SALES, call, records, saved, started

MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from streamminer.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "print({'numpy', 'numba', 'polars', 'kafka', 'redis', 'rich'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_mining_imports_neither_drift_nor_recommendations():
    script = (
        "import sys, streamminer as sm; from streamminer.cli import main\n"
        "sm.mine([[1, 2]]); main(['mine', 'nine.csv'], standalone_mode=False)\n"
        "print({'streamminer.drift', 'streamminer.recommend', 'redis'} & sys.modules.keys())"
    )
    saved("nine.csv", NINE_BASKETS)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.parametrize("command", main.commands)
def test_every_command_has_an_example_in_its_help_and_in_the_manual(command):
    assert f"  streamminer {command}" in call(command, "--help").stdout
    assert re.search(rf"^streamminer {command}\b", MANUAL.read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("command", "listed", "other"),
    [
        ("ingest", "--preset", "--window"),
        ("miner", "--window", "--port"),
        ("miner", "--drift-webhook", "--preset"),
        ("api", "--port", "--kafka"),
        ("status", "--redis", "--window"),
    ],
)
def test_a_role_lists_its_own_settings_and_accepts_the_others(command, listed, other):
    result = call(command, other, "7", "--help")
    assert result.exit_code == 0
    assert listed in result.stdout
    assert other not in result.stdout


@pytest.mark.parametrize(
    ("command", "secret"), [("simulate", "kafka_password"), ("status", "redis_password")]
)
def test_help_names_a_servers_credentials_without_describing_each(command, secret):
    text = call(command, "--help").stdout
    assert secret in text
    assert "SECRET" not in text


def test_mine_says_when_a_flag_has_no_effect(caplog):
    assert records("mine", saved("nine.csv", NINE_BASKETS), "--window", "3", "--min-count", "3")
    assert "--window has no effect on mine." in caplog.messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine nine.csv --min-suport 1%", "--min-support"),
        ("mine missing.csv", "missing.csv cannot be read"),
        ("mine empty.csv", "empty.csv"),
        ("mine bad.jsonl", "bad.jsonl, line 1"),
        ("mine nine.csv --min-support 5", "--min-support: expected a fraction"),
        ("mine nine.csv --min-support 1% --min-count 2", "not both"),
        ("mine nine.csv --algorithm eclat", "one of apriori, auto, fpgrowth"),
        ("mine nine.csv --format xml", "'table', 'csv', 'jsonl'"),
        ("mine nine.csv -o rules.doc", "rules.doc"),
        ("mine nine.csv -o nowhere/rules.csv", "nowhere"),
        ("mine nine.csv --config missing.toml", "missing.toml"),
        ("mine nine.csv --min-count 1 --max-itemsets 3", "support"),
        ("replay nine.csv --window soon", "--window: expected a length of time"),
        ("replay nine.csv --ignore *", "holds no baskets"),
        ("replay bad.jsonl", "gives no baskets"),
        ("feed", "name a FILE"),
        ("feed nine.csv --rate 5 --speed 5", "not both"),
        ("feed nine.csv --rate 0", "--rate"),
        ("feed nine.csv --speed 5", "no times"),
        ("feed nine.csv --kafka a/b", "host1:9092"),
        ("status --redis nonsense", "not a Redis URL"),
        ("doctor --mapping nonsense", "--mapping: expected a table"),
        ("recommend --limit 0", "--limit"),
        ("evaluate bad.jsonl", "bad.jsonl, line 1"),
        ("evaluate nine.csv --ignore *D*", "nothing to evaluate"),
        ("drift nine.csv", "name BEFORE and AFTER"),
        ("drift --in nine.csv", "name BEFORE and AFTER"),
        ("drift nine.csv missing.csv", "missing.csv cannot be read"),
        ("drift 2024 2025 --in nine.csv", "no times"),
        ("drift north south --in sales.csv", "set --segment-by"),
        ("drift north west --in sales.csv --segment-by Shop", "a Shop: north, south"),
        ("drift 2023 2024 --in sales.csv", "runs from 2024-03-01T09:00:00Z"),
        ("drift 2024-02-30 2024 --in sales.csv", "not in the calendar"),
        ("drift 2024-03 2024 --in sales.csv", "share 4 baskets"),
        ("simulate", "pass one of -o FILE"),
        ("simulate -o a.csv --rate 5", "--baskets-per-day"),
        ("simulate -o a.csv --days 0", "from 1 to 3,660 days"),
        ("simulate -o a.csv --change gin=>tonic", "cannot plant 'gin=>tonic'"),
        ("simulate -o a.csv --change gin=>gin,confidence=0,day=1", "cannot plant"),
        ("simulate -o a.csv --change gin,confidence=0,day=1,week=2", "cannot plant"),
        ("simulate -o a.csv --change gin,confidence=0,day=99", "within the 56 days"),
        ("simulate -o a.csv --change gin,confidence=0,day=1,store=x", "no store x"),
        ("api --port 99999", "from 0 to 65,535"),
    ],
)
def test_bad_usage_or_input_exits_2_and_names_the_cause(arguments, message):
    saved("nine.csv", NINE_BASKETS), saved("empty.csv", ""), saved("bad.jsonl", '{"items": 3}')
    saved("sales.csv", SALES)
    result = call(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", ["rules", "recommend", "drift", "status"])
def test_a_server_that_is_away_exits_1(command):
    result = call(command)
    assert result.exit_code == 1
    assert re.search(r"Redis at 127.0.0.1:\d+ is unavailable", result.stderr)


def test_flags_win_over_variables_and_variables_over_the_file(monkeypatch):
    def lowest_count(*flags):
        return min(each["count"] for each in records("mine", "nine.csv", "--itemsets", *flags))

    saved("nine.csv", NINE_BASKETS), saved("streamminer.toml", "min_count = 7")
    assert lowest_count() == 7
    assert lowest_count("--config", saved("other.toml", "min_count = 6")) == 6
    monkeypatch.setenv("STREAMMINER_MIN_SUPPORT", "50%")
    assert lowest_count() == 5
    assert lowest_count("--min-count", "2") == 2


def test_a_reader_that_stops_early_gets_results_and_causes_no_error():
    wide = saved("wide.csv", f"{','.join('abcdefghi')}\n" * 2 + "j,k\n")
    with started("mine", wide, "--shape", "baskets", "--min-count", "2", "--format", "csv") as mine:
        assert mine.stdout.readline().startswith("antecedent,consequent,count")
        mine.stdout.close()
        notes = mine.stderr.read()
        assert mine.wait() == 0
    assert notes.endswith("3 baskets; minimum count 2 (66.7%).\n")


def test_rules_says_that_a_threshold_is_the_miners(caplog):
    call("rules", "--min-confidence", "90%")
    assert "is for the miner; to narrow its rules, pass --where 'confidence>=90%'" in caplog.text
