"""Fitting the segments' recommendation models, on one thread beside the miner's."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from streamminer.pipeline.miner.segment import SegmentMiner
from streamminer.pipeline.miner.writer import NO_GENERATION
from streamminer.ports import ALL
from streamminer.recommend import History, Tuning, fit
from streamminer.recommend.fitting import Window

log = logging.getLogger(__name__)

# A second of fitting is paid for with ten of the wall clock. A refit of a changing window starts
# only with little owed, which leaves room for a segment's first fit, and its last on a quiet feed.
_COST = 10
_OWED_FOR_REFIT_S, _OWED_AT_MOST_S = 3, 120
# Windows are copied on the miner's thread, so only a few after each refresh.
_SEGMENTS_AT_A_TIME, _BASKETS_AT_A_TIME = 32, 200_000
_REFITS_A_TUNING = 8
_ALWAYS_TUNED_BASKETS = 1_000


@dataclass
class _Progress:
    """Where one segment's fitting stands."""

    seen: int = 0
    """The generation at the last refresh."""
    fitted: int = 0
    fitted_s: float = 0
    cost_s: float = 0
    """How long its last fit took."""
    tuning: Tuning | None = None
    tuned_baskets: int = 0
    refits: int = 0
    """The fits since the last search for a tuning."""

    def is_rested(self, now_s: float) -> bool:
        return now_s - self.fitted_s >= 2 * _COST * self.cost_s

    def needs_tuning(self, baskets: int) -> bool:
        outgrown = not _ALWAYS_TUNED_BASKETS < baskets < 2 * self.tuned_baskets
        return outgrown or self.refits >= _REFITS_A_TUNING


class _Job(NamedTuple):
    segment: ref[SegmentMiner]
    """Weak, so that a fit keeps no abandoned window in memory."""
    progress: _Progress
    window: Window
    history: History
    price: float
    """The seconds of the wall clock that pay for one of this fit."""
    now_us: int


class _Fitted(NamedTuple):
    segment: ref[SegmentMiner]
    blob: bytes
    generation: int
    now_us: int


class Fitter:
    """Refits what has changed, the longest unfitted first, with about a tenth of the time."""

    def __init__(self) -> None:
        # Left alone, BLAS takes every core from the pipeline, and spins on those that are busy.
        threadpool_limits(1, "blas")
        self._progress: WeakKeyDictionary[SegmentMiner, _Progress] = WeakKeyDictionary()
        self._thread: threading.Thread | None = None
        self._fitted: deque[_Fitted] = deque()
        self._paid_at_s, self._share = 0.0, 1.0

    def start(self, segments: Mapping[str, SegmentMiner], now_us: int, share: float) -> None:
        """Start the fits that are due. The window must be that of the last generation.

        A miner with a ``share`` of the segments has that share of the time for the stores' fits.
        """
        now_s, self._share = time.monotonic(), share
        owed_s, due, stale = self._paid_at_s - now_s, {}, {}
        for segment in segments.values():
            progress = self._progress.setdefault(segment, _Progress())
            quiet = progress.seen == segment.writer.generation
            progress.seen = segment.writer.generation
            if progress.fitted != progress.seen:
                stale[segment] = quiet
            patience_s = _OWED_AT_MOST_S if quiet or not progress.fitted else _OWED_FOR_REFIT_S
            if owed_s < patience_s and (segment in stale or (quiet and progress.refits)):
                due[segment] = quiet
        # A search for a tuning costs as much as a dozen fits, so it waits while many stores do.
        crowded = len(stale) > share * _SEGMENTS_AT_A_TIME
        turns = [each for each in due if each in stale or not crowded]
        turns.sort(key=lambda each: (self._progress[each].fitted_s, each.name != ALL))
        # Every store falls back on the whole feed's model, which may have up to half of the time.
        whole = segments.get(ALL)
        if whole and whole in stale and self._progress[whole].is_rested(now_s):
            turns = [whole, *(each for each in turns if each is not whole)]
        if not turns or self._is_busy():
            return
        due |= stale
        self._begin({each: due[each] for each in turns[:_SEGMENTS_AT_A_TIME]}, crowded, now_us)

    def store_models(self, segments: Mapping[str, SegmentMiner]) -> None:
        """Write the models that are ready, unless their segments have been let go."""
        while self._fitted:
            weak, blob, generation, now_us = self._fitted.popleft()
            if (segment := weak()) and segments.get(segment.name) is segment:
                fields = {"model_generation": generation, "model_us": now_us}
                segment.writer.write(NO_GENERATION, {"model": {"model": blob}}, **fields)

    def finish(self, segments: Mapping[str, SegmentMiner], now_us: int) -> None:
        """Fit and store, without a rest, all that a quiet feed would come to."""
        while self._thread:
            self._thread.join()
            self.store_models(segments)
            self._thread, self._paid_at_s = None, 0
            self.start(segments, now_us, self._share)

    def _is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def _begin(self, turns: Mapping[SegmentMiner, bool], crowded: bool, now_us: int) -> None:
        """Start to fit the first of some segments, each of which is quiet or not."""
        started_s, jobs = time.monotonic(), deque[_Job]()
        for segment, quiet in turns.items():
            progress, window = self._progress[segment], segment.view.lasting()
            in_haste = segment.name != ALL and (crowded or not progress.fitted)
            progress.fitted, progress.fitted_s = progress.seen, started_s
            progress.refits += 1
            if in_haste:
                progress.tuning = progress.tuning or Tuning()
            elif quiet or progress.needs_tuning(len(window)):
                progress.tuning, progress.tuned_baskets, progress.refits = None, len(window), 0
            price = _COST if segment.name == ALL else _COST / self._share
            jobs.append(_Job(ref(segment), progress, window, segment.past.history, price, now_us))
            is_long = not progress.tuning and len(window) > _ALWAYS_TUNED_BASKETS
            if is_long or sum(len(job.window) for job in jobs) > _BASKETS_AT_A_TIME:
                break
        self._thread = threading.Thread(None, self._work, "fitter", (jobs, started_s))
        self._thread.start()

    def _work(self, jobs: deque[_Job], started_s: float) -> None:
        self._paid_at_s = max(self._paid_at_s, started_s)
        while jobs:
            segment, progress, window, history, price, now_us = jobs.popleft()
            begun_s = time.monotonic()
            try:
                model = fit(window, history.baskets(), progress.tuning, _end_with_the_program)
                progress.tuning = model.tuning
                self._fitted.append(_Fitted(segment, model.to_bytes(), progress.fitted, now_us))
            except Exception:
                log.exception("A recommendation model could not be fitted, so the last one stays.")
            progress.cost_s = time.monotonic() - begun_s
            self._paid_at_s += price * progress.cost_s


def _end_with_the_program() -> None:
    """End a fit at its next step. A daemon thread would crash if the exit found it in BLAS."""
    if not threading.main_thread().is_alive():
        raise SystemExit
