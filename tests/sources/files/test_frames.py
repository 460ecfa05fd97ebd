import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamminer as sm
from streamminer.errors import InputError
from streamminer.settings.files import FileSettings
from streamminer.sources.files import is_frame, read_frame

either = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
MARKS = {"jam": [1, 0, 0], "tea": [1, 0, 1]}


def baskets(frame, **settings):
    return list(read_frame(frame, FileSettings(**settings)).baskets)


@either
@pytest.mark.parametrize(
    "columns",
    [
        {"order_id": [5, 3, 5, 3], "item": [7, 7, 12, None]},
        {"order_id": ["a", "b", "a", "b"], "sku": [7.0, 7, 12, 9], "qty": [1.5, 1, 1, 0]},
        {"id": [1, 2], "cart": [[12, 7, 7], [7]]},
        {"0": [7, 7], "1": [12, None]},
    ],
)
def test_integer_items_come_back_as_integers(make, columns):
    found = baskets(make(columns))
    assert found == [(7, 12), (7,)]
    assert {type(item) for basket in found for item in basket} == {int}


@either
def test_lists_count_as_given(make):
    frame = make({"items": [["tea", " jam", None], [], None, ["Tea"]]})
    assert baskets(frame) == [("jam", "tea"), (), (), ("Tea",)]


@either
def test_a_padded_frame_needs_no_particular_names(make):
    frame = make({"first": ["tea", "jam", "ham"], "second": ["jam", None, "tea"]})
    assert baskets(frame) == [("jam", "tea"), ("jam",), ("ham", "tea")]


@pytest.mark.parametrize(
    "frame",
    [
        *(
            pd.DataFrame(MARKS).astype(kind)
            for kind in (int, bool, float, object, "boolean", "Int8")
        ),
        pd.DataFrame(MARKS).astype(pd.SparseDtype(bool, False)),
        pd.DataFrame(MARKS).astype(pd.SparseDtype(int, 1)),
        pd.DataFrame(MARKS).replace(0, np.nan),
        pd.DataFrame(np.array([[1, 1], [0, 0], [0, 1]]), columns=list(MARKS), copy=False),
        pd.DataFrame({"Invoice": ["a", "b", "c"], **MARKS}),
        pl.DataFrame(MARKS),
        pl.DataFrame(MARKS).cast(pl.Boolean),
        pl.DataFrame({"jam": [1, np.nan, None], "tea": [1, 0, 1]}, strict=False),
    ],
)
def test_one_hot_rows_count_as_given(frame):
    assert baskets(frame) == [("jam", "tea"), (), ("tea",)]


def test_one_hot_columns_may_be_integers():
    assert baskets(pd.DataFrame([[True, False], [True, True]])) == [(0,), (0, 1)]


@pytest.mark.parametrize("kind", ["category", "string", object])
def test_pandas_may_hold_text_in_any_way(kind):
    frame = pd.DataFrame({"order": ["1", "1 ", "2"], "item": ["tea", "jam", None]}, [9, 3, 3])
    assert baskets(frame.astype(kind)) == [("jam", "tea")]


@either
def test_an_id_that_comes_back_on_another_day_is_another_receipt(make):
    days = np.array(["2024-01-01T09:00", "2024-01-01T09:01", "2024-01-02"], "datetime64[us]")
    frame = make({"receipt": [1, 1, 1], "item": ["tea", "jam", "ham"], "ts": days})
    assert baskets(frame) == [("jam", "tea"), ("ham",)]


@either
def test_unusual_names_are_asked_for_as_keywords(make):
    frame = make({"bon": [1, 1, 2], "ware": ["tea", "jam", "tea"]})
    with pytest.raises(InputError, match="pass item_column with one of: bon, ware"):
        sm.read_baskets(frame)
    assert baskets(frame, basket_column=("bon",), item_column="ware") == [("jam", "tea"), ("tea",)]


def test_values_that_share_a_hash_stay_apart(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda series: pl.Series([0] * len(series)))
    frame = pl.DataFrame({"order": [2, 2, 1, 1], "item": ["tea", "jam", "tea", None]})
    assert baskets(frame) == [("jam", "tea"), ("tea",)]


def test_a_frame_in_several_chunks_is_read_as_one():
    parts = [(["07", None], ["tea", "ham"]), (["7", "07"], [None, "jam"]), (["7"], ["tea"])]
    frames = [pl.DataFrame({"order": orders, "item": items}) for orders, items in parts]
    frame = pl.concat(frames, rechunk=False)
    assert baskets(frame, basket_column=("order",)) == [("jam", "tea"), ("tea",)]


def test_only_frames_are_frames():
    assert all(is_frame(make()) for make in (pd.DataFrame, pl.DataFrame, pl.LazyFrame))
    assert not any(map(is_frame, ([["tea"]], pd.Series([1]), None)))


def test_basket_lines_and_pandas_need_neither_polars_nor_pyarrow(tmp_path):
    (tmp_path / "sales.csv").write_text("tea,jam\ntea\n")
    script = """
import sys
sys.modules.update(polars=None, pyarrow=None)
from streamminer.settings import ItemSettings
from streamminer.settings.files import FileSettings
from streamminer.sources.files import read_file, read_frame
from streamminer.sources.items import ItemRules
receipts = read_file("sales.csv", FileSettings(), times=True)
rules = ItemRules(ItemSettings(ignore=("tea",)))
print(list(rules.apply(receipts.baskets)), "pandas" in sys.modules)
import pandas
print(list(read_frame(pandas.DataFrame({"order": [1], "item": ["tea"]}), FileSettings()).baskets))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "[('jam',)] False\n[('tea',)]\n"
