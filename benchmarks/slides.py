"""A slide of the window, rules included, beside a peer mining that window's itemsets again."""

from functools import partial
from statistics import mean

import streamminer as sm
from benchmarks import answers, data, peers
from benchmarks.rows import Figure, Row
from benchmarks.timing import best, isolated, peak_mb, timed

SUPPORT = 0.001
SLIDES = 100

_CHECK_EVERY = 25


def run(quick):
    size = 50_000 if quick else 1_000_000
    # Every stream ends on the same window, so the peers mine one.
    stream = data.resampled(2 * size)
    figures = peers.mine_itemsets(data.Job.of(stream[-size:], SUPPORT))
    for share, lists, target in [(0.01, False, 30), (0.0001, False, 150), (0.01, True, None)]:
        step = round(share * size)
        work = f"{100 * share:g}% slide of {data.short(size)} baskets{', from lists' * lists}"
        ours = isolated(slide, stream[-size - SLIDES * step :], size, step, lists)
        answers.check_figures(work, ours, *figures)
        yield Row(work, "s", ours, best(figures), target)


def slide(stream, size, step, lists=False):
    """Fill a window from a stream, and give the mean time of sliding it over the rest."""
    _follow(stream, size, step, lists)  # So that no slide waits for compiled code.
    times, results = _follow(stream, size, step, lists)
    peak = peak_mb()
    for end, result in results.items():
        scratch = sm.mine(stream[end - size : end], min_support=SUPPORT)
        found = {"refresh": answers.of_result(result), "mine": answers.of_result(scratch)}
        answers.check_agreement(f"the window that ends at basket {end:,}", found)
    return Figure("streamminer", mean(times), peak, found["refresh"])


def _follow(stream, size, step, lists):
    miner = sm.StreamMiner(window=size, min_support=SUPPORT)

    def advance(arrivals):
        miner.add(arrivals)
        return miner.refresh()

    advance(stream[:size])
    times, results = [], {}
    for end in range(size + step, len(stream) + 1, step):
        # Each batch numbers its items its own way, as one from outside would.
        arrivals = list(stream[end - step : end])
        seconds, result = timed(
            partial(advance, arrivals if lists else sm.Baskets.from_lists(arrivals))
        )
        times.append(seconds)
        if len(times) % _CHECK_EVERY == 0:
            results[end] = result
    return times, results
