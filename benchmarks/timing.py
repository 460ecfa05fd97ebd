"""Timing a contender in a process of its own."""

import gc
import multiprocessing
import re
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.rows import Figure

_FEWEST_RUNS, _MOST_RUNS, _ENOUGH_S = 3, 15, 0.5


def isolated(function, *arguments):
    """Call a function in a new interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_mb(pid="self"):
    """The most memory that a process has had resident."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1.024e-3


def timed(work):
    """Give the seconds that a call takes, and its result."""
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def best_time(name, work, answer):
    """Repeat some work, and give its best time with the ``answer`` of its result."""
    # Otherwise a contender that makes many objects pays for the collector's walks over its input.
    gc.disable()
    times = []
    while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and sum(times[1:]) < _ENOUGH_S):
        result = None
        seconds, result = timed(work)
        times.append(seconds)
    return Figure(name, min(times), peak_mb(), answer(result))


def best(figures):
    """Give the shortest time."""
    return min(figures, key=lambda figure: figure.value)


def fastest(ways, limit_s):
    """Try each of some named ways once, and name the fastest, or none if all pass the limit.

    Each runs in a fork, which ends itself once it has lost. Call this before any thread is started.
    """
    gc.disable()
    forking, winner = multiprocessing.get_context("fork"), None
    seconds = forking.RawValue("d")
    for name, work in ways.items():
        trial = forking.Process(target=_try, args=(work, limit_s, seconds))
        trial.start()
        trial.join()
        if trial.exitcode == 0 and seconds.value < limit_s:
            winner, limit_s = name, seconds.value
        elif trial.exitcode not in (0, -signal.SIGALRM):
            raise RuntimeError(f"{name} failed with exit code {trial.exitcode}")
    return winner


def _try(work, limit_s, seconds):
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    seconds.value, _ = timed(work)
