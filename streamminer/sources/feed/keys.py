"""The hashes by which receipts are settled. They are stored, so they never change."""

import operator
from collections.abc import Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_intdigest

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s


def receipt_keys(stores: Sequence[str], ids: Sequence[str]) -> Int64s:
    """Hash each store and id, with 0 for no id. The store's length keeps the two apart."""
    prefixes = {store: f"{len(store)}:{store}" for store in set(stores)}
    keys = _hashes(map(operator.add, map(prefixes.__getitem__, stores), ids))
    return keys if all(ids) else keys * np.fromiter(map(bool, ids), np.bool_, len(ids))


def line_keys(lines: Sequence[str], items: Sequence[str]) -> Int64s:
    """Hash each line's number, or else its item."""
    pairs = zip(lines, items, strict=True)
    return _hashes(f"line:{line}" if line else f"item:{item}" for line, item in pairs)


def basket_keys(baskets: Baskets) -> Int64s:
    """Hash each basket as the sum of its items' hashes, which no order changes."""
    sums = np.zeros(len(baskets.item_ids) + 1, np.int64)
    np.cumsum(_hashes(map(str, baskets.items))[baskets.item_ids], out=sums[1:])
    return np.diff(sums[baskets.offsets])


def _hashes(texts: Iterable[str]) -> Int64s:
    hashes = np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)
    return np.maximum(hashes, 1).view(np.int64)
