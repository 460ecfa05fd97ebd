import csv
import io
from collections import Counter, defaultdict
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from streamminer.errors import InputError

ITEMS = st.sampled_from(["tea", "007", "7", "NA", "a,b", 'a "b"', "a;b", "=1+1", "crème", "a\nb"])
CELLS = st.sampled_from(
    [
        *["", " ", "0", "1", "2", "-1", "1,5", "1e999", "x", "True", "tea", "TEA", "é", "²", "٣"],
        *["Total", '"', '"a,b"', "['a']", "['a'", "[", "@", "#", "\r", "9" * 30, "10:00"],
        *["01-02-2015", "2024-01-31 10:00", "0001-01-01", "31/31/31", "45000", "```"],
    ]
)
HEADERS = st.sampled_from(
    [
        *["receipt", "item", "items", "qty", "date", "time", "store", "customer", "id"],
        *["item1", "item2", "0", "1", "", "age"],
    ]
)
SETTINGS = st.sampled_from(
    [
        *[{}] * 6,
        *({"shape": shape} for shape in ["baskets", "numbered", "items", "onehot", "attributes"]),
        {"bin": "age=2"},
        {"attribute": "weekday"},
        {"segment_by": "store"},
        {"basket_column": "1", "item_column": "2"},
        {"time_column": "1"},
        {"separator": "space"},
        {"encoding": "nonsense"},
    ]
)


@st.composite
def tables(draw):
    header = draw(st.lists(HEADERS, max_size=5))
    slack = draw(st.sampled_from([0, 0, 2]))
    cells = st.lists(CELLS, min_size=max(0, len(header) - slack), max_size=len(header) + slack)
    return "\n".join(map(draw(st.sampled_from(",;")).join, [header, *draw(st.lists(cells))]))


def saved(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


@given(
    st.lists(st.tuples(st.integers(0, 9), ITEMS, st.integers(-2, 3))),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_item_rows_equal_netting_by_hand(read, rows, separator, encoding):
    rows = [*rows, (10, "jam", 1), (10, "ham", 1)]
    totals = defaultdict(Counter)
    for receipt, item, quantity in rows:
        totals[receipt][item] += quantity
    text = saved([("receipt", "item", "qty"), *rows], separator)
    expected = [tuple(sorted(+total)) for total in totals.values() if +total]
    assert list(read(text.encode(encoding)).baskets) == expected


@given(st.lists(st.lists(ITEMS, min_size=2), min_size=1), st.sampled_from(",;\t|"))
def test_basket_lines_come_back_as_written(read, lists, separator):
    receipts = read(saved(lists, separator), shape="baskets", separator=separator)
    assert list(receipts.baskets) == [tuple(sorted(set(items))) for items in lists]


@settings(max_examples=400)
@given(tables(), SETTINGS, st.booleans())
def test_any_table_gives_sound_receipts_or_a_refusal(read, text, options, times):
    with suppress(InputError):
        baskets, times_us, segments, _ = read(text, times=times, **options)
        assert all(len(set(basket)) == len(basket) and all(basket) for basket in baskets)
        assert {len(each) for each in (times_us, segments) if each is not None} <= {len(baskets)}


@given(
    st.sampled_from([b"", b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xff\xfe"]),
    st.binary(),
    st.sampled_from(["sales.csv", "sales.jsonl", "sales.parquet", "sales"]),
)
def test_any_bytes_give_something_or_a_refusal(read, magic, data, name):
    with suppress(InputError):
        assert len(read(magic + data, name, times=True)[0]) > 0
