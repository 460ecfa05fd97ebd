import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.commands import ALL_RULES, NINE_BASKETS, SALES, call, counts, records, saved

MESSAGES = """\
{"id": 1, "ts": "2024-03-01T09:00:00Z", "items": ["tea", "milk", "bag"]}
{"id": 2, "ts": "2024-03-01T10:00:00Z", "items": ["tea", "cake"]}
{"id": 1, "ts": "2024-03-01T09:00:00Z", "items": ["tea", "milk", "bag"]}
{"id": 2, "ts": "2024-03-01T12:00:00Z", "void": true}
{"id": 3, "ts": "2024-03-02T09:00:00Z", "item": "milk"}
{"id": 3, "ts": "2024-03-02T09:01:00Z", "item": "cake"}
{"id": 4, "ts": "2024-03-02T10:00:00Z", "items": ["bag"]}
"""


@pytest.fixture(autouse=True)
def _files(_isolated):
    saved("nine.csv", NINE_BASKETS), saved("sales.csv", SALES), saved("feed.jsonl", MESSAGES)
    saved("catalog.csv", "item,name,aisle\ntea,Tea,drinks\nmilk,Milk,drinks\ncake,Cake,bakery\n")


def test_mine_gives_the_known_answer_from_a_file_or_standard_input():
    itemsets = records("mine", "nine.csv", "--min-count", "3", "--itemsets")
    assert sorted(len(each["items"]) for each in itemsets) == [1, 1, 1, 2, 2, 2, 3]
    assert {"items": ["Books", "DVD"], "count": 5} in itemsets
    piped = call("mine", "-", "--min-count", "3", "--format", "jsonl", input=NINE_BASKETS)
    assert counts(map(json.loads, piped.stdout.splitlines()))[("Books",), ("DVD",)] == (5, 9)


def test_a_table_folds_rules_without_lift_and_every_other_form_holds_them(caplog):
    mine = "mine", "nine.csv", "--min-count", "3"
    rules = records(*mine)
    folded = sum(rule["lift"] <= 1 for rule in rules)
    assert 0 < folded < len(rules)
    assert call(*mine).stdout.count("%") == 2 * (len(rules) - folded)
    assert f"{folded} with a lift of 1 or less" in caplog.text
    assert call(*mine, "-o", "rules.csv").stdout == ""
    for text in Path("rules.csv").read_text("utf-8-sig"), call(*mine, "--format", "csv").stdout:
        rows = csv.DictReader(text.splitlines())
        assert [int(row["count"]) for row in rows] == [rule["count"] for rule in rules]


def test_explain_stays_out_of_results_that_a_program_reads():
    mine = "mine", "nine.csv", "--min-count", "3", "--format", "jsonl"
    explained = call(*mine, "--explain")
    assert explained.stdout == call(*mine).stdout
    assert "pruned" in explained.stderr


def test_filters_choose_among_the_rules():
    rules = records("mine", "nine.csv", "--min-count", "3", "--where", "confidence>=0.8")
    assert counts(rules) == {(("Books",), ("DVD",)): (5, 9)}


@pytest.mark.parametrize(
    "arguments",
    [
        "nine.csv",
        "sales.csv",
        "sales.csv --ignore bag",
        "sales.csv --keep-case",
        "sales.csv --catalog catalog.csv --level aisle",
        "sales.csv --attribute Shop",
        "feed.jsonl",
        "feed.jsonl --ignore bag",
        "feed.jsonl --catalog catalog.csv --level aisle",
        "feed.jsonl --attribute weekday",
    ],
)
def test_replay_ends_with_the_baskets_that_mine_reads(arguments):
    flags = *arguments.split(), *ALL_RULES
    live = {
        json.dumps(record["key"]): record["value"]
        for record in records("replay", *flags, "--republish-change", "0")
        if record["topic"] == "rules"
    }
    assert counts(filter(None, live.values())) == counts(records("mine", *flags)) != {}


def test_replay_gives_the_last_window_as_mine_would():
    flags = "sales.csv", "--catalog", "catalog.csv", "--also-level", "aisle", "--format", "csv"
    replayed, mined = (call(each, *flags, *ALL_RULES).stdout for each in ("replay", "mine"))
    assert "aisle=bakery" in mined
    assert sorted(replayed.splitlines()) == sorted(mined.splitlines())


def test_replay_gives_tombstones_for_what_leaves_the_window():
    hours = [["tea", "milk"]] * 30 + [["cake"]] * 30
    sales = ({"ts": 1_700_000_000 + 3_600 * at, "items": each} for at, each in enumerate(hours))
    file = saved("hours.jsonl", "\n".join(map(json.dumps, sales)))
    published = records("replay", file, "--window", "1d", *ALL_RULES)
    values = [each["value"] for each in published if each["key"] == ["all", ["tea"], ["milk"]]]
    assert values[0]["confidence"] == 1
    assert values[-1] is None


def test_replay_reports_a_bad_message_and_carries_on():
    published = records("replay", saved("bad.jsonl", f"oops\n{MESSAGES}"), *ALL_RULES)
    (rejected,) = (each for each in published if each["topic"] == "rejected")
    assert (rejected["value"], rejected["headers"]["reason"]) == ("oops", "unreadable")
    assert published[-1]["topic"] == "rules"


def test_replay_rejects_a_message_that_is_too_large_and_carries_on():
    huge = json.dumps({"items": ["tea"], "note": "x" * 5_000_000})
    published = records("replay", saved("huge.jsonl", f"{huge}\n{MESSAGES}"), *ALL_RULES)
    reasons = [each["headers"]["reason"] for each in published if each["topic"] == "rejected"]
    assert (reasons, published[-1]["topic"]) == (["too_large"], "rules")


def test_lines_come_to_the_same_as_sales_with_attributes_and_levels():
    bought = [["tea", "milk", "bag"], ["cake", "tea"], ["bag"], ["milk"]]
    heads = [{"id": at, "ts": 1_700_000_000 + 40_000 * at} for at in range(len(bought))]
    pairs = list(zip(heads, bought, strict=True))
    feeds = {
        "sales": [head | {"items": items} for head, items in pairs],
        "lines": [head | {"item": item} for head, items in pairs for item in items],
    }
    flags = "--attribute weekday --ignore bag --catalog catalog.csv --also-level aisle --format csv"
    sales, lines = (
        call(
            "replay",
            saved(f"{name}.jsonl", "\n".join(map(json.dumps, feed))),
            *flags.split(),
            *ALL_RULES,
        ).stdout
        for name, feed in feeds.items()
    )
    assert "aisle=drinks,weekday=Tuesday" in sales
    assert lines == sales


def test_replay_publishes_only_the_rules_that_pass_a_filter():
    published = records("replay", "sales.csv", "--with-consequent", "milk", *ALL_RULES)
    assert {"milk" in each["key"][2] for each in published if each["topic"] == "rules"} == {True}


def test_replay_keeps_a_window_for_each_segment():
    published = records("replay", "sales.csv", "--segment-by", "Shop", *ALL_RULES)
    assert {each["key"][0] for each in published} == {"all", "north", "south"}


def test_a_long_replay_never_takes_its_own_rules_for_another_writers(monkeypatch, caplog):
    replay = "replay", "sales.csv", "--format", "jsonl", *ALL_RULES
    quick = call(*replay).stdout
    monkeypatch.setattr("streamminer.pipeline.miner.audit._LOOK_EVERY_US", 0)
    assert call(*replay).stdout == quick
    assert "another writer" not in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        ("mine", "sales.csv"),
        ("drift", "nine.csv", "sales.csv"),
        ("mine", "nine.csv", "--catalog", "sales.csv"),
    ],
)
def test_output_never_replaces_an_input(arguments):
    result = call(*arguments, "-o", str(Path("sales.csv").resolve()))
    assert (result.exit_code, Path("sales.csv").read_text()) == (2, SALES)
    assert "sales.csv is an input" in result.stderr


def test_output_never_replaces_the_file_on_standard_input():
    command = [sys.executable, "-m", "streamminer", "mine", "-", "-o", "sales.csv"]
    with Path("sales.csv").open() as sales:
        result = subprocess.run(command, stdin=sales, capture_output=True, check=False)
    assert (result.returncode, Path("sales.csv").read_text()) == (2, SALES)


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        (("--min-support", "1", "-o", "rules.csv"), "No rule is left: mining at a lower support"),
        (("--where", "lift>100"), "may find some, and so may looser filters."),
        (("--with-antecedent", "vid*"), "No rule is left: mining at a lower support"),
        (("--with-antecedent", "book"), "No item matches 'book'; did you mean 'Books'?"),
    ],
)
def test_no_rules_come_with_a_reason(flags, note, caplog):
    assert call("mine", "nine.csv", *flags).exit_code == 0
    assert note in caplog.text
