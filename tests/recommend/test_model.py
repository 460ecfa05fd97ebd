from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamminer.baskets import Baskets
from streamminer.errors import InputError, StateError
from streamminer.recommend import Model, Tuning, fit
from streamminer.recommend.scoring import Links

item_lists = st.lists(st.integers(0, 11), max_size=6)
basket_lists = st.lists(item_lists, max_size=40)


def fitted(baskets):
    return fit(Baskets.from_lists(baskets))


def offered(model, *arguments, **options):
    return [each.item for each in model.recommend(*arguments, **options)]


def count(baskets, *items):
    return sum(set(items) <= set(basket) for basket in baskets)


@given(basket_lists, basket_lists, item_lists, item_lists, st.integers(0, 14))
def test_a_list_is_full_ordered_and_explained_by_the_window(window, history, cart, barred, limit):
    model = fit(Baskets.from_lists(window), Baskets.from_lists(history))
    found = model.recommend(cart, limit, barred=barred)

    on_offer = {item for basket in window for item in basket} - {*cart, *barred}
    assert len({each.item for each in found} & on_offer) == len(found) == min(limit, len(on_offer))
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    sales = [count(window, each.item) for each in found if not each.because]
    assert sales == sorted(sales, reverse=True)
    for item, _, because in found[: len(found) - len(sales)]:
        (cause,) = because.antecedent
        both = count(window, cause, item)
        assert cause in cart
        assert because.count == both > 0
        assert because.confidence == both / count(window, cause)
        assert because.lift == pytest.approx(because.confidence * len(window) / count(window, item))
    assert model.restricted(barred=barred).recommend(cart[::-1], limit) == found
    assert Model.from_bytes(model.to_bytes()).recommend(cart, limit, barred=barred) == found


def test_the_reason_is_the_surest_rule_and_no_coincidence():
    baskets = [["tea", "milk"]] * 30 + [["tea"]] * 10 + [["fig", "milk"]]
    baskets += [["jam", "milk"]] * 40 + [["jam"]] * 90
    (found,) = fitted(baskets).recommend(["fig", "jam", "tea"])
    assert found.because[:3] == (("tea",), 30, 0.75)


@pytest.mark.parametrize("cart", [[], ["unknown"], [None, " "]])
def test_a_cart_with_nothing_known_gets_best_sellers(cart):
    model = fitted([["b"], ["c", "b"], ["a", "b"], ["a"]])
    assert model.recommend(cart) == [("b", 0, None), ("a", 0, None), ("c", 0, None)]


def test_items_are_matched_by_their_clean_text_and_keep_their_type():
    model = fit(Baskets.from_lists([[123, "café", 2**70]]), Baskets.from_lists([["123", "café"]]))
    model = Model.from_bytes(model.to_bytes())
    assert offered(model, [" cafe\u0301"]) == [123, 2**70]
    assert offered(model, ["123"], barred=[str(2**70)]) == ["café"]
    assert model.recommend(["123", 123, np.int64(123)]) == model.recommend([123])


@pytest.mark.parametrize(
    ("cart", "limit", "message"),
    [
        ("milk", 5, "list of items"),
        (None, 5, "list of items"),
        ([["milk"]], 5, "text or an integer"),
        ([], -1, "limit"),
        ([], 2.5, "limit"),
    ],
)
def test_a_bad_look_up_is_refused(cart, limit, message):
    with pytest.raises(InputError, match=message):
        fitted([["milk"]]).recommend(cart, limit)


def test_a_view_offers_only_its_items_and_leaves_the_model_alone():
    model = fitted([["tea", "milk"]] * 3 + [["tea", "cream"], ["butter"], ["soap"]])
    dairy = model.restricted(allowed=["milk", "cream", "butter", "unknown"])
    assert offered(dairy, ["tea"]) == ["milk", "cream", "butter"]
    assert offered(dairy.restricted(barred=["milk"]), ["tea"]) == ["cream", "butter"]
    assert offered(model.restricted(allowed=[]), ["tea"]) == []
    assert offered(model, ["tea"], 10**30) == ["milk", "cream", "butter", "soap"]


def test_a_segment_gives_its_sure_rules_then_those_of_all_then_best_sellers():
    own = [["tea", "lemon"]] * 5 + [["tea", "nails"]] + [["soap"]] * 9
    everything = fitted(own + [["tea", "milk"]] * 50 + [["bread"]] * 99)
    found = fitted(own).recommend(["tea"], 9, fallback=everything)
    assert [each.item for each in found] == ["lemon", "milk", "nails", "soap", "bread"]
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert fitted([]).recommend(["tea"], fallback=everything) == everything.recommend(["tea"])


def test_batches_and_threads_give_the_answers_of_single_look_ups(shop):
    model, carts = fit(shop(500)), list(shop(300, seed=1))
    expected = [model.recommend(cart, 3, barred=["n1"]) for cart in carts]
    with ThreadPoolExecutor(4) as pool:
        batches = [pool.submit(model.recommend_many, carts, 3, barred=iter(["n1"])) for _ in "1234"]
    assert [batch.result() for batch in batches] == [expected] * 4


def test_cut_or_altered_bytes_are_refused():
    blob = fitted([["a", "b"], ["b", "c"]]).to_bytes()
    for at in range(len(blob)):
        with pytest.raises(StateError, match="damaged"):
            Model.from_bytes(blob[:at])
    with pytest.raises(StateError, match="damaged"):
        Model.from_bytes(blob[:-9] + bytes([blob[-9] ^ 1]) + blob[-8:])
    with pytest.raises(StateError, match="format 2"):
        Model.from_bytes(msgspec.msgpack.encode([2, b""]))


@pytest.mark.parametrize(
    "fault",
    [
        {"consequents": [1, 3]},
        {"consequents": [-1, 2]},
        {"consequents": [2, 1]},
        {"starts": [0, 2, 2, 3]},
        {"starts": [0, 2]},
        {"counts": [1]},
        {"item_counts": [1, 0, 1]},
    ],
)
def test_stored_arrays_that_do_not_fit_together_are_refused(fault):
    def stored(links):
        return Model("abc", Links._make(map(np.array, links)), 1, Tuning()).to_bytes()

    links = Links([0, 2, 2, 2], [1, 2], [5, 9], [1, 1], [1, 1, 1])
    assert offered(Model.from_bytes(stored(links)), ["a"]) == ["c", "b"]
    with pytest.raises(StateError, match="damaged"):
        Model.from_bytes(stored(links._replace(**fault)))
