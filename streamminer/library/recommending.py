"""Recommendations in this process: a model that follows a window, and how good it is."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from streamminer import recommend
from streamminer.baskets import Baskets
from streamminer.catalog import Catalog
from streamminer.errors import InputError
from streamminer.library.backlog import Backlog, joined
from streamminer.library.reading import ReadingSettings, as_receipts, in_keywords, read_receipts
from streamminer.recommend import Model, Report, fit
from streamminer.recommend.history import MAX_LINES, instructive
from streamminer.settings import Settings, WindowSettings, parse
from streamminer.sources.files import Receipts
from streamminer.sources.items import ItemRules
from streamminer.window.rows import Rows

_FEW_LINES = 10_000
_QUICK_S = 0.25
_STALE_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(ReadingSettings, WindowSettings):
    """The keywords of ``evaluate``."""


def evaluate(baskets: Any, timestamps: Any = None, *, limit: int = 5, **settings: Any) -> Report:
    """Measure recommendations on the last fifth of some baskets, beside two simple rankings.

    Give the path of a file, which brings its own times, or what ``StreamMiner.add`` takes. The
    keywords are ``window`` and those of ``read_baskets``.

    >>> report = evaluate([["tea", "milk"], ["bread", "jam"], ["bread"]] * 50, limit=1)
    >>> report.qualities[0].ranking, report.qualities[0].hit_rate.value
    ('streamminer', 1.0)
    """
    parsed = parse(EvaluationSettings, settings)
    if isinstance(baskets, str | PathLike):
        if timestamps is not None:
            raise InputError("a file brings its own timestamps: name them with time_column")
        with in_keywords():
            receipts = read_receipts(baskets, parsed, times=True)
    else:
        receipts = as_receipts(baskets, timestamps, parsed, times=True)
    return evaluate_receipts(receipts, parsed, limit, lambda done, total: None)


def evaluate_receipts(
    receipts: Receipts,
    settings: EvaluationSettings | Settings,
    limit: int,
    progress: Callable[[int, int], object],
) -> Report:
    """Like ``evaluate``, with settings that are already parsed."""
    # Categories that are mined beside their products are never offered, so none may be hidden.
    counted = ItemRules(replace(settings, also_level=())).count(receipts.baskets)
    baskets, times_us, *_ = receipts._replace(baskets=counted).without_empty()
    return recommend.evaluate(baskets, times_us, settings.window, limit=limit, progress=progress)


class LazyModel:
    """The model of a sliding window, fitted only when it is asked for."""

    def __init__(self, rows: Rows, lifetime_s: float, catalog: Catalog) -> None:
        self._rows, self._lifetime_s, self._catalog = rows, lifetime_s, catalog
        self._history = Backlog(_joined, _lines)
        self._model: Model | None = None
        self._moved = self._tolerated = 0
        self._expires_s = 0.0

    def slide(self, entered: int, left: Baskets) -> None:
        """Note how many baskets have entered the window, and put by those that have left."""
        self._moved += max(entered, len(left))
        if len(left):
            self._history.add(left)
            self._history.keep_last(MAX_LINES)

    def current(self) -> Model:
        """Give a model of the window as it is or, where a fit is slow, as it lately was."""
        expired = self._moved and time.monotonic() >= self._expires_s
        if self._model is None or expired or self._moved > self._tolerated:
            self._model, self._moved = self._fit(), 0
        return self._model

    def _fit(self) -> Model:
        began_s, rows = time.monotonic(), self._rows
        window = rows.oldest_first(np.flatnonzero(rows["inside"]))
        history = self._history.joined() if self._history else window[:0]
        model = fit(window, history)
        few = len(window.item_ids) + len(history.item_ids) <= _FEW_LINES
        quick = few or time.monotonic() - began_s < _QUICK_S
        self._tolerated = 0 if quick else int(_STALE_SHARE * len(window))
        self._expires_s = time.monotonic() + self._lifetime_s
        return model.restricted(barred=set[str]().union(*self._catalog.groups.values()))


def _joined(runs: Sequence[Baskets]) -> Baskets:
    # A block that was cut at the very limit could fall short of it, and let older ones count.
    return instructive(joined(runs), 2 * MAX_LINES)


def _lines(run: Baskets) -> int:
    return len(run.item_ids)
