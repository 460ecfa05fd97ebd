import pytest

from streamminer.errors import InputError

PEOPLE = "id,age,town,owner\n1,17,York,yes\n2,18,york,no\n3,NA,York,\n\n4,50,Bath,no\n"


def test_cells_become_items_with_numbers_cut_at_edges(baskets):
    assert baskets(PEOPLE, bin="age=18,30,50") == [
        "age=<18+owner=yes+town=York",
        "age=[18,30)+owner=no+town=York",
        "town=York",
        "age=50++owner=no+town=Bath",
    ]


def test_named_attributes_are_the_only_ones(baskets):
    assert baskets(PEOPLE, attribute="owner") == ["owner=yes", "owner=no", "owner=no"]


def test_a_table_of_attributes_is_not_guessed(baskets):
    text = "age,town\n17,York\n18,Bath\n"
    with pytest.raises(InputError, match="--shape attributes"):
        baskets(text)
    assert baskets(text, shape="attributes") == ["age=17+town=York", "age=18+town=Bath"]


def test_quantiles_weigh_each_receipt_once(baskets):
    rows = "1,tea,1\n1,jam,1\n1,ham,1\n1,egg,1\n2,tea,2\n3,tea,3\n4,tea,4\n"
    assert baskets(f"receipt,item,total\n{rows}", bin="total=2") == [
        "egg+ham+jam+tea+total=<3",
        "tea+total=<3",
        "tea+total=3+",
        "tea+total=3+",
    ]


def test_a_receipt_gets_attributes_only_if_something_was_bought(baskets):
    text = "receipt,item,qty,ts\n1,tea,1,2024-01-31 09:00\n2,tea,-1,2024-01-31 09:00\n"
    assert baskets(text, attribute=["weekday", "part_of_day"]) == [
        "part_of_day=morning+tea+weekday=Wednesday"
    ]


def test_a_binned_column_must_hold_numbers(baskets):
    with pytest.raises(InputError, match="row 2 has 'York' in town, which is not a number"):
        baskets(PEOPLE, bin="town=2")


def test_a_row_of_totals_is_no_basket(baskets):
    assert baskets("id,age\n1,9\n2,40\nTotal,49\n", bin="age=18.0") == ["age=<18", "age=18+"]
