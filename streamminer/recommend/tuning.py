"""Choosing a fit's parameters by how well they predict the newest baskets from the others."""

from collections.abc import Callable

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Floats, Int32s, Int64s
from streamminer.numbering import DROPPED
from streamminer.recommend.scoring import Links, Query, ranks_of
from streamminer.recommend.weights import UNIT, Tuning, learn_links

_CHOICES = {
    "ridge": (10.0, 30.0, 100.0, 300.0, 1_000.0),
    "size_power": (0.0, 0.5, 1.0),
    "half_life": (0.001, 0.005, 0.02, 0.1, 0.4, 2.0),
    "popularity": (0.0, 0.1, 0.3, 1.0, 3.0),
}
_MOST_ITEMS = 1_000
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 30, 5_000
_STANDARD_ERRORS = 1.5
_TRIALS_A_BASKET = 3
_LIST_LENGTH = 5


def hide_one(baskets: Baskets, seed: int = 0) -> tuple[Baskets, Int32s]:
    """Split baskets, none of them empty, into carts and one item each, chosen at random."""
    rows = np.arange(len(baskets)).repeat(baskets.sizes)
    item_ids = baskets.item_ids[np.lexsort((baskets.item_ids, rows))]
    hidden = baskets.offsets[:-1] + np.random.default_rng(seed).integers(baskets.sizes)
    offsets = baskets.offsets - np.arange(len(baskets) + 1)
    return Baskets(offsets, np.delete(item_ids, hidden), baskets.items), item_ids[hidden]


def tune(
    baskets: Baskets, sizes: Int64s, in_window: int, dense: int, on_step: Callable[[], None]
) -> Tuning:
    """Move one parameter at a time from its default, where that clearly helps.

    The last ``in_window`` baskets are the window's, and items are numbered commonest first.
    """
    common, best = _commonest(baskets, min(dense, _MOST_ITEMS)), Tuning()
    held_out = min(len(baskets) // 6, _MOST_HELD_OUT)
    # Whether habits have changed shows only if part of the window is left to learn from.
    newest = _Trials(common, sizes, min(held_out, in_window // 2), in_window)
    best = _choose(newest, best, "half_life", on_step)
    trials = _Trials(common, sizes, held_out, in_window) if best.half_life > 0.1 else newest
    for name in ("ridge", "size_power", "popularity"):
        best = _choose(trials, best, name, on_step)
    return best


def _choose(trials: "_Trials", tuning: Tuning, name: str, on_step: Callable[[], None]) -> Tuning:
    """Give the value of one parameter that leads the present one by most, beyond chance."""
    if len(trials) < _FEWEST_HELD_OUT:
        return tuning
    gains = trials.gains(tuning)

    def sure_lead(rival: Tuning) -> float:
        on_step()
        lead = trials.gains(rival) - gains
        return float(lead.mean() - _STANDARD_ERRORS * lead.std() / np.sqrt(len(lead)))

    return max([tuning, *(tuning._replace(**{name: x}) for x in _CHOICES[name])], key=sure_lead)


def _commonest(baskets: Baskets, size: int) -> Baskets:
    ids = np.arange(len(baskets.items), dtype=np.int32)
    return baskets.relabel(np.where(ids < size, ids, DROPPED), baskets.items[:size])


class _Trials:
    """The newest baskets with items hidden, and the earlier ones to learn from."""

    def __init__(self, baskets: Baskets, sizes: Int64s, held_out: int, in_window: int) -> None:
        cut = len(baskets) - held_out
        self._earlier, self._sizes = baskets[:cut], sizes[:cut]
        self._window = self._earlier[-in_window:]
        counts = np.bincount(self._window.item_ids, minlength=len(baskets.items))
        self._counts = counts.astype(np.int32)
        later = baskets[cut:]
        rows = np.flatnonzero(later.sizes >= 2)
        self._carts, self._hidden = hide_one(later.take(rows.repeat(_TRIALS_A_BASKET)))
        self._learned: dict[Tuning, Links] = {}

    def __len__(self) -> int:
        return len(self._hidden) // _TRIALS_A_BASKET

    def gains(self, tuning: Tuning) -> Floats:
        """Give each basket's mean discounted gain, which is steadier than its hit rate."""
        size, key = len(self._counts), tuning._replace(popularity=0)
        if key not in self._learned:
            self._learned[key] = learn_links(self._earlier, self._sizes, key, size, self._counts)
        query = Query(np.ones(size, bool), tuning.popularity * UNIT / len(self._window), 1)
        ranks = ranks_of(self._learned[key], query, self._carts, self._hidden, _LIST_LENGTH)
        return np.asarray((1 / np.log2(1 + ranks)).reshape(-1, _TRIALS_A_BASKET).mean(axis=1))
