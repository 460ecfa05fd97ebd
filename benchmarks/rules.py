"""Cold `mine` with rules, from Python lists and from a pandas frame, conversion included."""

from functools import partial

import streamminer as sm
from benchmarks import answers, data, peers
from benchmarks.rows import Row, Skipped
from benchmarks.timing import best, best_time, isolated

# Support, confidence, and whether mlxtend has a chance within its limit.
_SETS = {
    "groceries": (0.001, 0.5, True),
    "Online Retail": (0.01, 0.5, True),
    "Journey types": (0.001, 0.3, False),
}
_FORMS = {"lists": "lists", "frame": "a frame"}


def run(quick):
    for name, (support, confidence, with_mlxtend) in _SETS.items():
        baskets = data.load(name)
        if baskets is None:
            yield Skipped(f"rules of {name}", data.NO_DATASETS)
            continue
        baskets, support = (baskets[:5_000], 3 * support) if quick else (baskets, support)
        job = data.Job.of(baskets, round(support, 6), confidence)
        for form, words in _FORMS.items():
            work = f"rules of {name}, {100 * support:g}%, from {words}"
            ours, figures = isolated(_mine, job, form), peers.mine_rules(job, form)
            mlxtend = with_mlxtend and peers.mlxtend_rules(job, form)
            figures += [mlxtend] if mlxtend else []
            answers.check_figures(work, ours, *figures)
            yield Row(work, "s", ours, best(figures), 2)
            if mlxtend:
                yield Row("the same", "s", ours, mlxtend)
            elif with_mlxtend:
                yield Skipped("the same", f"mlxtend takes over {peers.MLXTEND_LIMIT_S} s")


def _mine(job, form):
    given = job.lists(job.items) if form == "lists" else job.frame()
    work = partial(sm.mine, given, min_count=job.min_count, min_confidence=job.min_confidence)
    return best_time("streamminer", work, lambda result: answers.of_rules(result.rules))
