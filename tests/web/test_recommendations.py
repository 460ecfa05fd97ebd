from contextlib import closing

import pytest

import streamminer as sm
from streamminer.web import app
from tests.web.shop import Shop

AGELESS = {"age_s": 0}
BASKETS = [*["bread butter"] * 3, "bread", *["tea"] * 4, *["007 jam"] * 2]
CATALOG = """sku,name,category,department
1,Gin,Spirits,Drinks
2,Tonic,Mixers,Drinks
3,Lime,Fruit,Produce
4,Apple,Fruit,Produce
"""


@pytest.fixture(scope="module")
def shop():
    with closing(Shop()) as shop:
        shop.sell(*BASKETS)
        yield shop


@pytest.fixture(scope="module")
def chain():
    with closing(Shop()) as shop:
        shop.sell(*["tea milk"] * 30, *["soap"] * 40, store="north")
        shop.sell(*["tea lemon"] * 10, *["rice"] * 10, store="12")
        shop.sell("tea cake", "figs", "figs", store="kiosk")
        yield shop


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    path = tmp_path_factory.mktemp("catalog") / "products.csv"
    path.write_text(CATALOG)
    return str(path)


def test_a_recommendation_has_its_reason_and_generation(shop):
    answer = shop.http.get("/v1/recommendations?item=bread&limit=1").json()
    (best,) = answer["recommendations"]
    assert (best["item"], best["name"]) == ("butter", "butter")
    assert best["because"] == {"antecedent": ["bread"], "count": 3, "confidence": 0.75, "lift": 2.5}
    assert answer["segment"] == "all"
    assert 0 <= answer["age_s"] < 600
    assert answer["generation"] == shop.http.get("/v1/status").json()["generation"]


def test_get_and_post_agree_however_the_cart_is_written(shop):
    got = shop.http.get("/v1/recommendations?item=bread&item=007&limit=3").json()
    cart = {"items": ["007", " bread ", "bag", ""], "limit": 3}
    assert shop.http.post("/v1/recommendations", json=cart).json() | AGELESS == got | AGELESS
    assert {each["item"] for each in got["recommendations"]} == {"butter", "jam", "tea"}


def test_a_batch_and_stream_miner_agree_with_single_look_ups(shop):
    carts, miner = [["bread"], [], ["jam", "unheard of"]], sm.StreamMiner(window=100)
    miner.add([basket.split() for basket in BASKETS])
    batch = shop.http.post("/v1/recommendations/batch", json={"carts": carts, "exclude": ["tea"]})
    for cart, answer in zip(carts, batch.json()["answers"], strict=True):
        single = shop.get("/v1/recommendations", item=cart, exclude="tea")
        assert answer | AGELESS == single | AGELESS
        expected = [each[:2] for each in miner.recommend(cart, exclude=["tea"])]
        assert [(each["item"], each["score"]) for each in answer["recommendations"]] == expected
        assert "tea" not in dict(expected)


def test_best_sellers_serve_until_the_first_model():
    with closing(Shop()) as shop:
        shop.sell(*BASKETS, fit=False)
        assert shop.offered("007", limit=3, segment="s1") == (["bread", "tea", "butter"], "all")
        shop.sell("tea")
        assert shop.offered("007", limit=2) == (["jam", "tea"], "all")


def test_a_segment_answers_first_and_a_thin_or_unknown_one_falls_back(chain):
    assert chain.offered("tea", limit=1, segment=12) == (["lemon"], "12")
    assert chain.offered("tea", limit=2, segment=12) == (["lemon", "milk"], "12")
    assert chain.offered("tea", limit=1, segment="kiosk") == (["milk"], "all")
    assert chain.offered("tea", limit=1, segment="west") == (["milk"], "all")
    assert chain.offered(limit=4, segment="kiosk") == (["figs", "cake", "tea", "soap"], "kiosk")
    posted = chain.http.post("/v1/recommendations", json={"items": ["tea"], "segment": 12})
    assert posted.json()["segment"] == "12"
    assert chain.get("/v1/segments") == {"segments": ["all", "12", "kiosk", "north"]}


def test_look_ups_stay_off_threads_and_read_neither_store_nor_rules(chain, monkeypatch):
    monkeypatch.setattr("streamminer.pipeline.lookups.serving.read_snapshot", None)
    chain.sell("tea milk", store="north")
    chain.offered(segment="north")
    monkeypatch.setattr(app, "run_in_threadpool", None)
    monkeypatch.setattr(chain.store, "read_segment", None)
    for segment in ("all", "north", "west"):
        assert chain.offered("tea", limit=1, segment=segment)[0] == ["milk"]


def test_a_long_list_of_exclusions_gives_what_a_short_one_does(chain):
    for segment in ("all", "12"):
        short = chain.offered("tea", exclude=["lemon", "soap"], segment=segment)
        assert (
            chain.offered("tea", exclude=["lemon", "soap", *range(200)], segment=segment) == short
        )
        assert "lemon" not in short[0]


def test_categories_filter_by_any_column_of_the_catalog(catalog):
    with closing(Shop(catalog=catalog)) as shop:
        shop.sell(*["1 2"] * 9, *["1 2 3"] * 6, "4", "5")
        assert shop.get("/v1/recommendations", item=1)["recommendations"][0]["name"] == "Tonic"
        assert shop.offered("1", category="fruit")[0] == ["3", "4"]
        assert shop.offered("1", category=["Mixers", "category=Fruit"], exclude=3)[0] == ["2", "4"]
        assert shop.offered("1", without_category="department=Produce")[0] == ["2", "5"]
        refusal = shop.http.get("/v1/recommendations?category=Friut").json()["error"]
        assert "did you mean 'fruit'?" in refusal["message"]


def test_categories_that_are_mined_beside_products_are_never_offered(catalog):
    with closing(Shop(catalog=catalog, also_level="category")) as shop:
        shop.sell(*["2 3"] * 6, *["1"] * 9, "4")
        found = shop.get("/v1/recommendations", item=4, limit=20)["recommendations"]
    reasons = {each["item"]: each["because"] and each["because"]["antecedent"] for each in found}
    assert reasons == {"2": ["category=Fruit"], "3": ["category=Fruit"], "1": None}
