import csv
import json
from pathlib import Path

import pytest

import streamminer as sm
from tests.cli.commands import SALES, call, counts, records, saved

SMALL = "--days", "4", "--baskets-per-day", "1200", "--stores", "2"
STOCK_OUT = "--change", "milk, confidence=0, day=2, store=s2"


def simulated(file, *flags):
    assert call("simulate", "-o", file, *flags).exit_code == 0
    return file


def causes(found):
    return [{*each["antecedent"], *each["consequent"]} for each in found]


def alerts(file):
    published = records("replay", file, "--refresh", "1d", "--min-support", "5%")
    drift = [each for each in published if each["topic"] == "drift"]
    assert all(each["key"] == each["value"]["id"] for each in drift)
    return [each["value"] for each in drift]


def test_one_seed_gives_one_feed_in_every_kind_of_file():
    tiny, forms = (
        ("--days", "2", "--baskets-per-day", "100"),
        ("jsonl", "json", "csv", "parquet", "xlsx"),
    )
    first, *others = (
        counts(records("mine", simulated(f"feed.{form}", *tiny), "--min-count", "5"))
        for form in forms
    )
    assert first
    assert all(each == first for each in others)
    assert records("simulate", *tiny) == list(
        map(json.loads, Path("feed.jsonl").read_text().splitlines())
    )
    assert records("simulate", *tiny, "--seed", "1") != records("simulate", *tiny)


def test_replay_finds_each_planted_change_once():
    found = alerts(simulated("feed.parquet", "--days", "28", "--baskets-per-day", "3000"))
    truth = json.loads(Path("feed.truth.json").read_text())["changes"]
    opened = [each for each in found if each["state"] == "opened"]
    assert causes(opened) == causes(truth)
    assert all(alert["at"] > change["start"] for alert, change in zip(opened, truth, strict=True))
    assert causes(each for each in found if each["state"] == "closed") == [{"bananas"}]


def test_replay_finds_nothing_where_nothing_was_planted():
    quiet = "--days", "28", "--baskets-per-day", "3000", "--change", "none"
    assert alerts(simulated("quiet.parquet", *quiet)) == []


def test_replay_sums_up_incidents_beside_its_table(caplog):
    file = simulated("feed.csv", *SMALL, "--change", "milk,confidence=0,day=2")
    assert "vanished" not in call("replay", file, "--refresh", "1d").stdout
    assert "Watching for drift by day. 1 incident, 1 open." in caplog.messages
    assert caplog.messages[-1].startswith("  2025-01-09 00:00 UTC  milk vanished")


@pytest.mark.parametrize("file", ["feed.jsonl", "feed.csv"])
def test_drift_compares_two_periods_or_two_segments_of_a_file(file):
    simulated(file, *SMALL, *STOCK_OUT)
    assert records("drift", "2025-01-06", "2025-01-07", "--in", file) == []
    assert causes(records("drift", "..2025-01-07", "2025-01-08..", "--in", file)) == [{"milk"}]
    milk = records("drift", "s1", "s2", "--in", file, "--segment-by", "store")[0]
    sales = records("simulate", *SMALL, *STOCK_OUT)
    in_s2 = ["milk" in each["items"] for each in sales if each["store"] == "s2"]
    assert (milk["after"]["count"], milk["after"]["antecedent_count"]) == (sum(in_s2), len(in_s2))


def test_a_period_includes_both_its_ends_in_the_shops_own_zone(caplog):
    sides = "..2024-03-01T09", "2024-03-01T10..2024-03-01T12"
    records("drift", *sides, "--in", saved("sales.csv", SALES), "--timezone", "Asia/Tokyo")
    assert "Comparing 1 basket with 3 baskets." in caplog.messages


def test_drift_compares_two_files_whatever_their_letter_case():
    saved("before.csv", "tea,milk\ntea,cake\nbread,milk,jam\n" * 100)
    saved("same.csv", "TEA,MILK\nTEA,CAKE\nBREAD,MILK,JAM\n" * 80)
    saved("after.csv", "tea,milk\ntea\nbread,milk,jam\n" * 80)
    assert records("drift", "before.csv", "same.csv") == []
    assert records("drift", "before.csv", "after.csv", "--ignore", "cake") == []
    assert "tea ⇒ cake vanished, from 50%" in call("drift", "before.csv", "after.csv").stdout
    for after, kinds in ("after.csv", ["vanished"]), ("same.csv", []):
        assert call("drift", "before.csv", after, "-o", "found.csv").exit_code == 0
        rows = csv.DictReader(Path("found.csv").read_text("utf-8-sig").splitlines())
        assert ([row["kind"] for row in rows], "summary" in rows.fieldnames) == (kinds, True)


def test_evaluate_goes_by_time_and_keeps_times_with_their_baskets():
    def sale(day, *items):
        return json.dumps({"ts": 1_700_000_000 + 86_400 * day, "items": items})

    # Only the last day's pairs can be guessed, and only from a window that has reached that day.
    old = [sale(0, "tea", "milk"), sale(0, "bag"), sale(0, "bag")] * 50
    new = [sale(9, "gin", "tonic", "bag"), sale(9, "jam", "bread")] * 50
    flags = "--ignore", "bag", "--window", "1d", "--limit", "1"
    rows = records("evaluate", saved("feed.jsonl", "\n".join(new + old)), *flags)
    assert [row["ranking"] for row in rows] == ["streamminer", "best sellers", "highest confidence"]
    assert [row["hit_rate"] == 1 for row in rows] == [True, False, True]
    assert (rows[0]["trials"], rows[0]["coverage"]) == (30, 4 / 6)
    report = sm.evaluate("feed.jsonl", ignore="bag", window="1d", limit=1)
    assert report.qualities[1].mrr == tuple(rows[1][f"mrr{end}"] for end in ("", "_low", "_high"))
    assert "100.0% (88.6% to 100.0%)" in call("evaluate", "feed.jsonl", *flags).stdout
