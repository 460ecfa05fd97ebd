import gzip

import pytest

import streamminer as sm
from streamminer.settings import ItemSettings
from streamminer.sources.items import ItemRules

KNOWN = [
    ("baskets/groceries.csv", 9_835, 0.001, 13_492),
    ("baskets/store_data.csv", 7_501, 0.005, 725),
    ("baskets/onehot.csv", 999, 0.1, 169),
    ("lines/BreadBasket_DMS.csv", 9_465, 0.005, 114),
    ("lines/Groceries_dataset.csv", 14_963, 0.001, 750),
    ("lines/online_retail.csv.gz", 20_728, 0.01, 1_866),
    ("fimi/retail.dat.gz", 88_162, 0.001, 7_589),
    ("fimi/T10I4D100K.dat.gz", 100_000, 0.0005, 53_385),
    ("fimi/chess.dat.gz", 3_196, 0.5, 1_272_932),
    ("fimi/mushroom.dat.gz", 8_124, 0.1, 574_431),
    ("fimi/connect.dat.gz", 67_557, 0.85, 142_127),
]


def answer(receipts, support):
    baskets = ItemRules(ItemSettings(ignore=("NONE",))).apply(receipts.baskets)
    return len(baskets), len(sm.frequent_itemsets(baskets, min_support=support))


@pytest.mark.parametrize(("name", "baskets", "support", "itemsets"), KNOWN)
def test_a_dataset_gives_its_known_answer(datasets, read, name, baskets, support, itemsets):
    path = datasets / name
    assert answer(read(path.read_bytes(), path.name, times=True), support) == (baskets, itemsets)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "baskets", "support", "itemsets"), KNOWN[:6])
def test_so_does_one_saved_another_way(datasets, read, name, baskets, support, itemsets, encoding):
    data = (datasets / name).read_bytes()
    text = (gzip.decompress(data) if name.endswith(".gz") else data).decode()
    text = f"Sales in März\n\n{text.upper()}\n\n".replace(",", ";")
    assert answer(read(text.encode(encoding), times=True), support) == (baskets, itemsets)
