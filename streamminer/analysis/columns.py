"""Named columns of rules or itemsets, as Python values or as a Polars frame."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import polars as pl

Columns = Mapping[str, Any]
"""A list or an array for each name."""

SIDES = "antecedent", "consequent", "items"
"""The columns that hold tuples of items."""


def as_polars(pages: Iterable[Columns]) -> "pl.DataFrame":
    """Make a frame, in which a side is a list: of integers if all items are, or else of text."""
    import polars as pl

    frames = [
        pl.DataFrame({name: _lists(each) if name in SIDES else each for name, each in page.items()})
        for page in pages
    ]
    return pl.concat(frames, how="vertical_relaxed")


def as_lists(columns: Columns) -> dict[str, list[Any]]:
    """Give every cell as a Python value."""
    return {
        name: values.tolist() if isinstance(values, np.ndarray) else values
        for name, values in columns.items()
    }


def cell(value: Any) -> Any:
    """Write a side as text, and leave anything else as it is."""
    return " + ".join(map(str, value)) if isinstance(value, tuple) else value


def _lists(sides: list[tuple[Any, ...]]) -> "pl.Series":
    import polars as pl

    items = list(chain.from_iterable(sides))
    kinds = set(map(type, items))
    if kinds == {int} and -(2**63) <= min(items) <= max(items) < 2**63:
        flat = pl.Series(items, dtype=pl.Int64)
    else:
        flat = pl.Series(items if kinds == {str} else list(map(str, items)), dtype=pl.String)
    sizes = np.fromiter(map(len, sides), np.int64, len(sides))
    frame = pl.DataFrame({"row": np.arange(len(sides)).repeat(sizes), "item": flat})
    lists = frame.set_sorted("row").group_by("row", maintain_order=True).agg("item")["item"]
    if sizes.all():
        return lists
    # An empty side made no group, so it takes an empty list from the end.
    empty = pl.Series([[]], dtype=lists.dtype)
    return lists.append(empty).gather(np.where(sizes > 0, (sizes > 0).cumsum() - 1, -1))
