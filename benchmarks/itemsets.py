"""Cold `frequent_itemsets` from `Baskets`, and `auto` beside the better algorithm."""

from functools import partial
from statistics import geometric_mean

import streamminer as sm
from benchmarks import answers, data, peers
from benchmarks.rows import Figure, Row, Skipped
from benchmarks.timing import best, best_time, isolated

# Each set's support, in full and in a quick run.
_SPARSE = {
    "Journey types": (0.001, 0.005),
    "Journey products": (0.0002, 0.002),
    "Journey categories": (0.002, 0.02),
    "retail": (0.0001, 0.002),
    "T10I4D100K": (0.0005, 0.005),
    "Online Retail": (0.005, 0.02),
    "1M resampled": (0.001, 0.005),
}
_DENSE = {"chess": (0.5, 0.8), "mushroom": (0.1, 0.4), "connect": (0.85, 0.98)}
_QUICK_BASKETS = 10_000
_TURNS = 3


def run(quick):
    choices, sparse = [], []
    for name, supports in (_SPARSE | _DENSE).items():
        work = f"{name}, {100 * supports[quick]:g}%"
        baskets = data.resampled(1_000_000) if name == "1M resampled" else data.load(name)
        if baskets is None:
            yield Skipped(work, data.NO_DATASETS)
            continue
        job = data.Job.of(baskets[:_QUICK_BASKETS] if quick else baskets, supports[quick])
        ours, (auto, *fixed) = isolated(mine, job), isolated(_take_turns, job)
        figures = peers.mine_itemsets(job)
        answers.check_figures(work, ours, auto, *fixed, *figures)
        found = f"{work}: {ours.answer['itemsets'][0]:,} itemsets"
        yield (row := Row(found, "s", ours, best(figures), 1.5 if name in _SPARSE else 1))
        sparse += [row] * (name in _SPARSE)
        choices.append(Row(f"`auto` on {name}", "s", auto, best(fixed), 1 / 1.2))
    mean = Figure("streamminer", geometric_mean(row.ours.value for row in sparse))
    theirs = Figure("rusket or PyFIM", geometric_mean(row.theirs.value for row in sparse))
    yield Row(f"geometric mean of {len(sparse)} sparse sets", "s", mean, theirs, 3)
    yield from choices


def mine(job, algorithm="auto"):
    """Time one of our algorithms."""
    settings = {"min_count": job.min_count, "algorithm": algorithm}
    work = partial(sm.frequent_itemsets, job.baskets(), **settings)
    return best_time(f"our {algorithm}", work, answers.of_itemsets)


def _take_turns(job):
    """Time the algorithms in one process: page faults alone set two processes a third apart."""
    turns = [[mine(job, each) for each in ("auto", "apriori", "fpgrowth")] for _ in range(_TURNS)]
    return [best(figures)._replace(peak_mb=None) for figures in zip(*turns, strict=True)]
