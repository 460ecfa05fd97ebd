import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamminer import numbering

texts = st.lists(st.text("aé\x01", max_size=18), min_size=1, max_size=60)


def by_hand(values):
    distinct = list(dict.fromkeys(values))
    return [distinct.index(value) for value in values], distinct


def plain(numbered):
    return numbered[0].tolist(), numbered[1]


@given(texts)
def test_texts_are_numbered_in_order_of_appearance(values):
    assert plain(numbering.number_texts(values * 2)) == by_hand(values * 2)


@given(st.lists(st.integers(-3, 3) | st.integers() | st.text(max_size=2)), st.integers(1, 200))
def test_items_of_any_kind_are_numbered_alike(values, copies):
    values = values * copies
    assert plain(numbering.number_items(values)) == by_hand(values)


def test_texts_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(numbering, "_MULTIPLIER", np.uint64(0))
    for values in (["tea", "jam", "tea"], ["12345678", "123456789"], ["ab", "a"], ["a", "ab"]):
        assert plain(numbering.number_texts(values)) == by_hand(values)


def test_a_nul_is_left_to_the_dictionary():
    assert numbering.number_texts(["a\0b", "c"]) is None


@pytest.mark.parametrize("spell", [int, str, "a rather long name {}".format])
def test_more_values_than_the_first_table_or_block_holds_are_numbered_alike(spell):
    values = list(map(spell, np.random.default_rng(0).integers(9_000, size=20_000).tolist()))
    numbers, distinct = numbering.number_items(values)
    assert distinct == list(dict.fromkeys(values))
    assert [distinct[number] for number in numbers] == values
