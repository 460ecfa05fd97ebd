import pytest

import streamminer as sm
from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.settings import ItemSettings
from streamminer.sources.items import ItemRules

CATALOG = (
    "Products\n\nName;SKU;Category\n"
    "Green tea;007;Drinks\nCoffee;7;Drinks\nCarrier bag;b1;Bags\nMystery;9;\n"
)


@pytest.fixture
def rules(tmp_path):
    def rules(text=CATALOG, **settings):
        (tmp_path / "catalog.csv").write_text(text)
        return ItemRules(ItemSettings(catalog=str(tmp_path / "catalog.csv"), **settings))

    return rules


@pytest.mark.parametrize(
    ("pattern", "ignored", "kept"),
    [
        ("NONE", "none", "none left"),
        ("post*", "POSTAGE", "compost"),
        ("1?", 12, 123),
        ("tea [xl]", "tea [xl]", "tea x"),
        ("a.c", "a.c", "abc"),
    ],
)
def test_ignore_takes_names_and_patterns_in_any_case(pattern, ignored, kept):
    rules = ItemRules(ItemSettings(ignore=(pattern,)))
    assert (rules.counted_as(ignored), rules.counted_as(kept)) == (None, kept)


@pytest.mark.parametrize("pattern", ["B1", "carrier*", "Bags"])
def test_an_item_is_ignored_by_code_name_or_category(rules, pattern):
    assert rules(ignore=(pattern,), level="category").counted_as("b1") is None


def test_a_catalog_alone_only_names_items(rules):
    items = rules()
    assert not items.changes_items
    assert list(map(items.catalog.name, ["007", 7, "B1", 8])) == [
        "Green tea",
        "Coffee",
        "Carrier bag",
        "8",
    ]


def test_an_item_with_no_category_counts_as_itself(rules):
    assert list(map(rules(level="Category").counted_as, [7, "9", "new"])) == ["Drinks", "9", "new"]


def test_only_the_baskets_that_ignoring_empties_are_dropped(rules):
    baskets = Baskets.from_lists([["007", 7, "b1", "new"], ["b1"], []])
    assert list(rules(level="category", ignore=("bags",)).apply(baskets)) == [("Drinks", "new"), ()]


@pytest.mark.parametrize(
    ("text", "level", "message"),
    [
        (CATALOG, "aisle", "has no column aisle; pass --level with one of: Name, SKU, Category"),
        (CATALOG + "Coffee;7;Beans\n", "category", "row 8 puts '7' in a second category"),
        ("tea\njam\n", None, "has one column"),
    ],
)
def test_a_flawed_catalog_is_refused(rules, text, level, message):
    with pytest.raises(InputError, match=rf"catalog\.csv.*{message}"):
        rules(text, level=level)


def test_a_level_needs_a_catalog():
    with pytest.raises(InputError, match="catalog must be set"):
        ItemRules(ItemSettings(level="category"))


@pytest.mark.parametrize(
    ("text", "ignore", "expected"),
    [
        (
            "receipt,item,Town,age\n1,bag,York,9\n2,bag,Bath,40\n2,tea,Bath,40\n3,a=b,York,9\n",
            "bag",
            [("Town=Bath", "age=18+", "tea"), ("Town=York", "a=b", "age=<18")],
        ),
        ("town,age\nYork,9\nBath,40\n", "town=York", [("age=<18",), ("age=18+", "town=Bath")]),
    ],
)
def test_attributes_make_no_basket_of_ignored_purchases(tmp_path, text, ignore, expected):
    (path := tmp_path / "sales.csv").write_text(text)
    assert list(sm.read_baskets(path, ignore=ignore, attribute="town", bin="age=18.0")) == expected
