import csv
import json
import logging
import os
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import streamminer as sm
from streamminer import listing
from streamminer.analysis.exports import FORMS, creating
from streamminer.cli import views
from streamminer.cli.output import Output
from streamminer.settings import FilterSettings, ItemSettings, parse
from streamminer.sources.items import ItemRules

BASKETS = [["café", 'a "b", c', 7]] * 3 + [["café", 7], ["tea"], [1, 2]]


@pytest.fixture
def rules(monkeypatch):
    monkeypatch.setattr(listing, "_PAGE", 2)
    return sm.mine(BASKETS, min_count=1).rules


def read(path):
    """A file's rows, by readers that share nothing with the writers where there are any."""
    if path.suffix == ".parquet":
        return pl.read_parquet(path).to_dicts()
    if path.suffix == ".xlsx":
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        names, *rows = sheet.to_python()
        return [dict(zip(names, row, strict=True)) for row in rows]
    text = path.read_text("utf-8-sig")
    if path.suffix == ".json":
        return json.loads(text)
    if path.suffix == ".jsonl":
        return list(map(json.loads, text.splitlines()))
    return list(csv.DictReader(text.splitlines(), delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_holds_every_rule_in_order_with_the_measures_asked_for(rules, tmp_path, form):
    rules.write(path := tmp_path / f"rules.{form}", "conviction")
    rows, ordered = read(path), rules.in_order()
    assert list(rows[0]) == [*["summary"] * (form == "xlsx"), *rules.columns(), "conviction"]
    for name in ("count", "lift", "conviction"):
        values = [float(row[name] or "inf") for row in rows]
        assert values == pytest.approx(ordered.measure(name).tolist())
    left = [row["antecedent"] for row in rows]
    left = [side.split(" + ") if isinstance(side, str) else list(map(str, side)) for side in left]
    assert left == [list(map(str, rule.antecedent)) for rule in ordered]


@pytest.mark.parametrize("form", FORMS)
def test_no_rules_make_a_file_with_no_rows(rules, tmp_path, form):
    rules[:0].write(path := tmp_path / f"rules.{form}")
    assert read(path) == []


def test_items_stay_text_in_spreadsheets(tmp_path):
    formulas = ["+1", "-1", "=1+1", "@SUM(1)"]
    others = ["<r>x</r>", "http://localhost/", "{=1+1}"]
    itemsets = sm.frequent_itemsets([formulas + others], min_count=1, max_length=1)
    itemsets.write(tmp_path / "items.csv")
    itemsets.write(tmp_path / "items.xlsx")
    assert {row["items"] for row in read(tmp_path / "items.csv")} == {
        *(f"'{formula}" for formula in formulas),
        *others,
    }
    assert {row["items"] for row in read(tmp_path / "items.xlsx")} == {*formulas, *others}
    with zipfile.ZipFile(tmp_path / "items.xlsx") as workbook:
        assert b"<f" not in workbook.read("xl/worksheets/sheet1.xml")


def test_a_file_that_cannot_be_written_is_refused_and_left_alone(rules, tmp_path):
    (path := tmp_path / "rules.xlsx").write_text("precious")
    with pytest.raises(sm.InputError, match="1,048,576 rows do not fit a sheet"):
        rules[np.zeros(2**20, int)].write(path)
    assert path.read_text() == "precious"
    with pytest.raises(sm.InputError, match="must end in one of: csv"):
        rules.write(tmp_path / "rules.doc")
    with pytest.raises(sm.InputError, match="there is no folder"):
        rules.write(tmp_path / "missing/rules.csv")


def test_frames_line_up_with_the_arrays(rules):
    pandas, polars = rules.to_pandas("jaccard"), rules.to_polars("jaccard")
    assert list(pandas["consequent"]) == [rule.consequent for rule in rules]
    assert polars["consequent"].to_list() == [list(map(str, rule.consequent)) for rule in rules]
    assert list(pandas["jaccard"]) == list(polars["jaccard"]) == list(rules.measure("jaccard"))
    assert rules[:0].to_polars("jaccard").schema == polars.schema
    assert rules.filter(with_antecedent=1).to_polars()["consequent"].to_list() == [[2]]


def test_frames_need_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import streamminer as sm;"
        "rules = sm.mine([['a', 'b']], min_count=1).rules;"
        "print(len(rules.to_pandas()), len(rules.to_polars()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"2", b"2"]


def test_previews_show_the_first_rules_with_items_as_plain_text():
    rules = sm.mine([["<img src=x>", "[bold]\x1b[2J", "c"], ["d"]], min_count=1).rules
    html, text = rules._repr_html_(), repr(rules)
    assert html.count("<tr>") == 1 + 10
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html
    assert "[bold]\N{REPLACEMENT CHARACTER}[2J" in text
    assert text.endswith("<10 of 12 rules>")
    assert repr(rules[:0]) == "<0 rules>"


@pytest.mark.parametrize(
    ("filters", "note"),
    [
        ({}, "Showing 2 of 4 strong rules; 2 with a lift of 1 or less are folded away"),
        ({"where": "lift<1"}, "Showing 2 of 2 kept from 4 strong rules."),
    ],
)
def test_a_table_says_what_it_leaves_out(capsys, caplog, filters, note):
    baskets = [["a", "b"], ["a"], ["a"], ["b"], ["b"], ["c", "d"]]
    rules, items = sm.mine(baskets, min_count=1).rules, ItemRules(ItemSettings())
    with caplog.at_level(logging.INFO):
        views.show_rules(rules, Output(None, None), items, parse(FilterSettings, filters))
    assert note in caplog.text
    assert ("0.67" in capsys.readouterr().out) == bool(filters)


def test_a_write_that_is_cut_short_leaves_the_earlier_file_and_no_other(tmp_path):
    (path := tmp_path / "rules.json").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), creating(path, "json"):
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_a_file_that_is_written_again_keeps_its_links_and_stays_private(tmp_path):
    (path := tmp_path / "private.json").touch(0o600)
    (link := tmp_path / "latest.json").symlink_to(path)
    with creating(link, "json") as stream:
        stream.write(b"[]")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "[]", 0o600)


def test_a_file_that_is_open_elsewhere_or_has_two_names_is_written_in_place(tmp_path):
    (path := tmp_path / "rules.json").touch()
    (other := tmp_path / "other.json").hardlink_to(path)
    with path.open() as held:
        with creating(path, "json") as stream:
            stream.write(b"[]")
        assert (held.read(), other.read_text()) == ("[]", "[]")


def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "rules.json")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        with creating(path, "json") as stream:
            stream.write(b"[]")
        assert pipe.read() == b"[]"
