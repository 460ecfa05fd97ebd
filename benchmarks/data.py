"""The baskets that are mined, in a form that every contender can start from."""

import math
import os
from fractions import Fraction
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import streamminer as sm

NO_DATASETS = "STREAMMINER_DATASETS is not set"

_LEVELS = {"types": "type", "products": "product", "categories": "category"}
_FILES = {
    "groceries": "baskets/groceries.csv",
    "Online Retail": "lines/online_retail.csv.gz",
    **{
        name: f"fimi/{name}.dat.gz"
        for name in ("retail", "T10I4D100K", "chess", "mushroom", "connect")
    },
}


class Job(NamedTuple):
    """Baskets as plain CSR arrays, so that a peer's process loads nothing of ours."""

    offsets: np.ndarray
    item_ids: np.ndarray
    items: list[str]
    min_count: int
    min_confidence: float = 0.3

    @classmethod
    def of(cls, baskets, support, min_confidence=0.3):
        min_count = math.ceil(Fraction(str(support)) * len(baskets))
        items = list(map(str, baskets.items))
        return cls(baskets.offsets, baskets.item_ids, items, min_count, min_confidence)

    @property
    def size(self):
        return len(self.offsets) - 1

    def baskets(self):
        return sm.Baskets.from_ids(self.offsets, self.item_ids, self.items)

    def lists(self, labels):
        """Give a list for each basket, of the labels of its item ids."""
        flat = np.array(labels, object)[self.item_ids]
        return [flat[start:end].tolist() for start, end in pairwise(self.offsets.tolist())]

    def frame(self):
        """Give a pandas frame with a row for each item of each basket."""
        import pandas as pd

        numbers = np.repeat(np.arange(self.size), np.diff(self.offsets))
        return pd.DataFrame(
            {"basket": numbers, "item": np.array(self.items, object)[self.item_ids]}
        )


def path(name):
    """Give the file of a data set, or None without STREAMMINER_DATASETS."""
    folder = os.environ.get("STREAMMINER_DATASETS")
    return Path(folder, _FILES[name]) if folder else None


@cache
def load(name):
    """Read a data set by name, or give None if its file is not at hand."""
    from streamminer.sources.journey import read_journey

    if name in _FILES:
        return path(name) and sm.read_baskets(path(name))
    return read_journey(_LEVELS[name.removeprefix("Journey ")]).baskets


def resampled(size, seed=0):
    """Draw Complete Journey baskets, by product type, with replacement."""
    journey = load("Journey types")
    return journey.take(np.random.default_rng(seed).integers(len(journey), size=size))


def short(number):
    """Write 100,000 as 100k and 1,000,000 as 1M."""
    return f"{number / 1e6:g}M" if number >= 1e6 else f"{number / 1e3:g}k"
