"""Rules, itemsets and incidents, and the OpenAPI document against the real replies."""

from contextlib import closing
from dataclasses import fields

import jsonschema
import pytest
from openapi_spec_validator import validate

import streamminer as sm
from streamminer.settings import FilterSettings
from streamminer.sources.simulation import Change, Planted, simulate
from streamminer.times import DAY_US
from streamminer.web.replies import as_dicts
from tests.web.shop import Shop

MINING = {"min_count": 40, "min_confidence": 0.1}
FILTERS = [
    {},
    {"where": ["lift>=1.1", "confidence<90%"], "measure": ["p_value", "leverage"]},
    {"with_item": "BEER", "without_item": "milk"},
    {"with_antecedent": "*s", "without_consequent": "bread", "top": 7},
    {"with_consequent": "b*", "without_antecedent": "eggs", "non_redundant": True},
    {"fdr": 0.05, "closed": True},
    {"maximal": True, "sort_by": "lift"},
]


@pytest.fixture(scope="module")
def sales():
    """Eighteen days, in which diapers ⇒ beer collapses and bananas run out for a day."""
    changes = [
        Change(Planted(("diapers",), "beer", 0.1), day=16),
        Change(Planted((), "bananas", 0), day=14, days=1),
    ]
    receipts, _ = simulate(days=18, baskets_per_day=1_500, stores=1, changes=changes)
    rows = zip(receipts.times_us.tolist(), receipts.baskets, strict=True)
    return [{"ts": time_us, "store": "s1", "items": list(items)} for time_us, items in rows]


@pytest.fixture(scope="module")
def mined(sales):
    window = [sale["items"] for sale in sales if sale["ts"] > sales[-1]["ts"] - 7 * DAY_US]
    return sm.mine(window, **MINING)


@pytest.fixture(scope="module")
def shop(sales, tmp_path_factory):
    catalog = tmp_path_factory.mktemp("catalog") / "products.csv"
    catalog.write_text("sku,name\ndiapers,Large nappies\n")
    with closing(Shop(window="7d", catalog=catalog, **MINING)) as shop:
        shop.send(*sales)
        shop.sell()
        yield shop


def rows(listing):
    plain = as_dicts(listing.in_order().columns())
    return [{name: list(n) if type(n) is tuple else n for name, n in row.items()} for row in plain]


def test_the_filters_tried_are_all_that_there_are():
    assert set().union(*FILTERS) == {field.name for field in fields(FilterSettings)}


@pytest.mark.parametrize("filters", FILTERS, ids=" ".join)
def test_rules_are_those_of_mining_the_window(shop, mined, filters):
    expected = rows(mined.rules.filter(**filters))
    page = shop.get("/v1/rules", limit=4, offset=1, **filters)
    assert page["rules"] == expected[1:5] != []
    assert (page["total"], page["baskets"]) == (len(expected), mined.n_baskets)


def test_itemsets_are_those_of_mining_the_window(shop, mined):
    expected = rows(mined.itemsets.filter(where="length>1", with_item="beer"))
    assert shop.get("/v1/itemsets", where="length>1", q="BEER")["itemsets"] == expected[:100] != []


def test_a_search_needs_each_word_in_a_code_or_name(shop, mined):
    found = shop.get("/v1/rules", q="  napp beer ")
    assert found["rules"] == rows(mined.rules.filter(with_item=["diapers", "beer"]))[:100] != []
    assert found["names"] == {"diapers": "Large nappies"}
    assert shop.get("/v1/rules", q="[nothing")["total"] == 0


def test_csv_is_the_whole_file_that_python_writes(shop, mined, tmp_path, monkeypatch):
    assert len(mined.rules) > 100
    mined.rules.write(tmp_path / "rules.csv")
    monkeypatch.setattr("streamminer.listing._PAGE", 40)
    response = shop.http.get("/v1/rules?format=csv")
    assert response.content == (tmp_path / "rules.csv").read_bytes()
    assert response.headers["content-disposition"] == 'attachment; filename="rules.csv"'
    assert len(shop.http.get("/v1/itemsets?format=csv&limit=3").text.splitlines()) == 4
    assert len(shop.http.get("/v1/rules?format=csv&q=nothing").text.splitlines()) == 1


def test_incidents_are_filtered_and_paged(shop):
    def found(**query):
        return shop.get("/v1/drift", **query)["incidents"]

    beer, bananas = found()
    assert "beer" in (*beer["antecedent"], *beer["consequent"])
    assert bananas["consequent"] == ["bananas"]
    assert found(state="opened") == found(since=beer["at"]) == [beer]
    assert found(with_item="BANANA?") == [bananas]
    assert found(with_item="*nappies") == [beer, bananas]  # The second, by a related rule.
    assert found(state="closed") == found(kind="vanished") == found(offset=1) == [bananas]
    assert found(period="hour") == []
    assert shop.get("/v1/drift", limit=0)["total"] == 2
    assert shop.metrics().items() >= {"drift_open_incidents": 1, "drift_state:watching": 1}.items()


def test_openapi_is_valid_and_describes_every_field_of_every_reply(shop):
    document = shop.get("/openapi.json")
    validate(document)
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    bodies = {"recommend_posted": {"items": ["diapers"]}, "recommend_many": {"carts": [[], [7]]}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            body = bodies.get(operation["operationId"])
            refusals = [("?wrong=1", {}, "default"), ("", {"Host": "shop.example"}, "403")]
            guarded = "security" not in operation
            for query, headers, outcome in [("", {}, "200"), *refusals * guarded]:
                response = shop.http.request(method, path + query, json=body, headers=headers)
                media = response.headers["content-type"].partition(";")[0]
                schema = operation["responses"][outcome]["content"][media]["schema"]
                reply = response.json() if "json" in media else response.text
                jsonschema.validate(reply, schema | {"components": document["components"]})
    parameters = {each["name"] for each in document["paths"]["/v1/rules"]["get"]["parameters"]}
    assert parameters > set().union(*FILTERS)
