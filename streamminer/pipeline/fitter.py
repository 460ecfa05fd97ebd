"""Fitting the segments' recommendation models, on one thread beside the miner's."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from streamminer.baskets import Baskets
from streamminer.pipeline.segment import SegmentMiner
from streamminer.pipeline.writer import NO_GENERATION
from streamminer.ports import ALL
from streamminer.recommend import History, Tuning, fit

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
    tuning: Tuning | None = None
    tuned_baskets: int = 0
    refits: int = 0
    """The fits since the last search for a tuning."""

    def needs_tuning(self, baskets: int) -> bool:
        outgrown = not _ALWAYS_TUNED_BASKETS < baskets < 2 * self.tuned_baskets
        return outgrown or self.refits >= _REFITS_A_TUNING


class _Job(NamedTuple):
    segment: ref[SegmentMiner]
    """Weak, so that a fit keeps no abandoned window in memory."""
    progress: _Progress
    window: Baskets
    history: History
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
        self._paid_at_s = 0.0

    def start(self, segments: Mapping[str, SegmentMiner], now_us: int) -> None:
        """Start the fits that are due. The window must be that of the last generation."""
        owed_s = self._paid_at_s - time.monotonic()
        due = {}
        for segment in segments.values():
            progress = self._progress.setdefault(segment, _Progress())
            quiet = progress.seen == segment.writer.generation
            progress.seen = segment.writer.generation
            patience_s = _OWED_AT_MOST_S if quiet or not progress.fitted else _OWED_FOR_REFIT_S
            if owed_s < patience_s and (
                progress.fitted != progress.seen or (quiet and progress.refits)
            ):
                due[segment] = quiet
        if due and not self._is_busy():
            self._begin(due, now_us)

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
            self.start(segments, now_us)

    def _is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def _begin(self, due: Mapping[SegmentMiner, bool], now_us: int) -> None:
        started_s, jobs = time.monotonic(), deque[_Job]()
        turns = sorted(due, key=lambda each: (self._progress[each].fitted_s, each.name != ALL))
        for segment in turns[:_SEGMENTS_AT_A_TIME]:
            progress, window = self._progress[segment], segment.view.copy()
            progress.fitted, progress.fitted_s = progress.seen, started_s
            progress.refits += 1
            if due[segment] or progress.needs_tuning(len(window)):
                progress.tuning, progress.tuned_baskets, progress.refits = None, len(window), 0
            jobs.append(_Job(ref(segment), progress, window, segment.past.history, now_us))
            if sum(len(job.window) for job in jobs) > _BASKETS_AT_A_TIME:
                break
        self._thread = threading.Thread(None, self._work, "fitter", (jobs, started_s))
        self._thread.start()

    def _work(self, jobs: deque[_Job], started_s: float) -> None:
        sys.settrace(_end_with_the_program)
        while jobs:
            segment, progress, window, history, now_us = jobs.popleft()
            try:
                model = fit(window, history.baskets(), progress.tuning)
                progress.tuning = model.tuning
                self._fitted.append(_Fitted(segment, model.to_bytes(), progress.fitted, now_us))
            except Exception:
                log.exception("A recommendation model could not be fitted, so the last one stays.")
        self._paid_at_s = max(self._paid_at_s, started_s) + _COST * (time.monotonic() - started_s)


def _end_with_the_program(frame: FrameType, *_: object) -> None:
    """End a fit at its next step. A daemon thread would crash if the exit found it in BLAS."""
    is_step = frame.f_globals.get("__package__") == "streamminer.recommend"
    if is_step and not threading.main_thread().is_alive():
        raise SystemExit
