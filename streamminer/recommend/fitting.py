"""Fitting a model to a window, and to the baskets that came before it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Protocol

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.kernels import Int32s, Int64s
from streamminer.numbering import DROPPED
from streamminer.recommend.history import MAX_LINES, instructive
from streamminer.recommend.model import Model
from streamminer.recommend.pairs import count_pairs
from streamminer.recommend.scoring import Links
from streamminer.recommend.tuning import tune
from streamminer.recommend.weights import Tuning, learn_links

_MAX_ITEMS = 200_000
_DENSE_ITEMS = 2_500
_DENSE_FROM_COUNT = 10
_BLOCK = 100_000


class Window(Protocol):
    """Baskets that are read a slice at a time, and so need not be in one array."""

    @property
    def items(self) -> Sequence[Item]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, run: slice, /) -> Baskets: ...


def fit(
    window: Window,
    history: Baskets | None = None,
    tuning: Tuning | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Model:
    """Learn what goes with what from baskets in order of arrival, and count it in the window.

    Pass an earlier model's ``tuning`` to skip the search for one, which is most of the work.
    ``on_step`` is called between steps, and may raise to end the fit.

    >>> model = fit(Baskets.from_lists([["tea", "milk"], ["tea", "milk"], ["tea"], ["jam"]]))
    >>> [(item, because) for item, _, because in model.recommend(["milk"], 2)]
    [('tea', Because(antecedent=('milk',), count=2, confidence=1.0, lift=1.33...)), ('jam', None)]
    """
    items, item_counts, to_sold = _best_sellers(window)
    recent = _recent(window)
    older = instructive(history or recent[:0], MAX_LINES - len(recent.item_ids))
    sizes = np.append(older.sizes, recent.sizes)
    baskets = Baskets.concat(
        [older.relabel(_ids_in(items, older.items), items), recent.relabel(to_sold, items)]
    )

    # Number the items anew, commonest first: EASE takes the first ``dense`` of them.
    line_counts = np.bincount(baskets.item_ids, minlength=len(items))
    order = np.argsort(-line_counts, kind="stable")
    to_commonest = _inverse(order, len(items))
    items = [items[item_id] for item_id in order.tolist()]
    baskets = baskets.relabel(to_commonest, items)
    dense = min(_DENSE_ITEMS, int(np.count_nonzero(line_counts >= _DENSE_FROM_COUNT)))

    tuning = tuning or tune(baskets, sizes, len(recent), dense, on_step)
    on_step()
    links = learn_links(baskets, sizes, tuning, dense, item_counts[order])
    to_model = np.append(to_commonest, np.int32(DROPPED))[to_sold]
    blocks = (block.relabel(to_model, items) for block in _blocks(window))
    return Model(items, _counted(links, blocks, on_step), len(window), tuning)


def _counted(links: Links, blocks: Iterator[Baskets], on_step: Callable[[], None]) -> Links:
    """Count the baskets that hold both ends of each link."""
    counts = np.zeros_like(links.counts)
    for block in blocks:
        on_step()
        counts += count_pairs(block, links.starts, links.consequents)
    return links._replace(counts=counts)


def _recent(window: Window) -> Baskets:
    """Give what is instructive in a window, without reading more than its end."""
    parts, lines = [window[:0]], 0
    for block in _blocks(window):
        parts.insert(0, instructive(block, len(block.item_ids)))
        if (lines := lines + len(parts[0].item_ids)) >= MAX_LINES:
            break
    return instructive(Baskets.concat(parts))


def _best_sellers(window: Window) -> tuple[list[Item], Int32s, Int32s]:
    """Give the items sold, their counts and each id's place, whatever ids the window uses."""
    size = len(window.items)
    counts = np.zeros(size, np.int32)
    for block in _blocks(window):
        counts += np.bincount(block.item_ids, minlength=size)
    sold = sorted(np.flatnonzero(counts).tolist(), key=lambda item_id: str(window.items[item_id]))
    by_name = np.array(sold, np.int64)
    order = by_name[np.argsort(-counts[by_name], kind="stable")[:_MAX_ITEMS]]
    items = [window.items[item_id] for item_id in order.tolist()]
    return items, counts[order], _inverse(order, size)


def _ids_in(items: Sequence[Item], others: Sequence[Item]) -> Int32s:
    ids = {str(item): item_id for item_id, item in enumerate(items)}
    return np.array(list(map(ids.get, map(str, others), repeat(DROPPED))), np.int32)


def _inverse(order: Int64s, size: int) -> Int32s:
    places = np.full(size, DROPPED, np.int32)
    places[order] = np.arange(len(order))
    return places


def _blocks(window: Window) -> Iterator[Baskets]:
    """Cut a window into runs, newest first, so that counting needs little memory."""
    return (window[max(0, end - _BLOCK) : end] for end in range(len(window), 0, -_BLOCK))
