"""The batch miners, each by the fastest of its algorithms and input forms.

rusket and mlxtend compare thresholds in floating point, so they get ones a hair lower. These
select exactly what the inclusive thresholds do.
"""

from collections import Counter, defaultdict
from functools import partial
from importlib import import_module
from itertools import chain, combinations, count

import numpy as np

from benchmarks import answers
from benchmarks.timing import best_time, fastest, isolated

LIMIT_S = 20
MLXTEND_LIMIT_S = 2

_LARGEST_DENSE_BYTES = 20_000_000
_RUSKET_METHODS = ("fpgrowth", "eclat", "fin", "negfin")  # lcm gives only closed itemsets
_MEASURES = ["support", "confidence", "lift"]


def mine_itemsets(job):
    """Give the figures of rusket and PyFIM, from inputs that are made outside the timing."""
    return [isolated(_race, peer, LIMIT_S, job) for peer in (_rusket_itemsets, _pyfim_itemsets)]


def mine_rules(job, form):
    """Give the figures of rusket and PyFIM from ``lists`` or a ``frame``."""
    return [isolated(_race, peer, LIMIT_S, job, form) for peer in (_rusket_rules, _pyfim_rules)]


def mlxtend_rules(job, form):
    """Give mlxtend's figure, or None if it passes its limit."""
    return isolated(_race, _mlxtend_rules, MLXTEND_LIMIT_S, job, form)


def _race(peer, limit_s, *arguments):
    ways, answer = peer(*arguments)
    name = fastest(ways, limit_s)
    return name and best_time(name, ways[name], answer)


def _rusket_itemsets(job):
    rusket = _import_rusket()
    matrix = _matrix(job.offsets, job.item_ids, len(job.items))
    forms = {"": matrix}
    if job.size * len(job.items) < _LARGEST_DENSE_BYTES:
        forms[", dense"] = matrix.toarray()
    options = {"use_colnames": False, "column_names": job.items}
    ways = {
        f"rusket {method}{form}": partial(
            rusket.mine, baskets, _support(job), method=method, **options
        )
        for method in _RUSKET_METHODS
        for form, baskets in forms.items()
    }

    def answer(found):
        itemsets = found["itemsets"].array.__arrow_array__().to_pylist()
        return _named(job, zip(itemsets, _counts(job, found), strict=True))

    return ways, answer


def _pyfim_itemsets(job):
    import fim

    matrix = _matrix(job.offsets, job.item_ids, len(job.items))
    sorted_job = job._replace(item_ids=matrix.indices)
    baskets = list(map(tuple, sorted_job.lists(range(len(job.items)))))
    ways = _pyfim_ways(fim, lambda: baskets, supp=-job.min_count)
    if len(set(baskets)) < job.size / 2:
        ways = (
            _pyfim_ways(fim, lambda: dict(Counter(baskets)), ", merged", supp=-job.min_count) | ways
        )
    # PyFIM leaves out the itemsets that are in every basket.
    everywhere = np.flatnonzero(np.bincount(job.item_ids) == job.size).tolist()
    subsets = (combinations(everywhere, length + 1) for length in range(len(everywhere)))
    missing = [(itemset, job.size) for itemset in chain.from_iterable(subsets)]
    return ways, lambda found: _named(job, found + missing)


def _pyfim_ways(fim, baskets, note="", **options):
    algorithms = {
        "fpgrowth": fim.fpgrowth,
        "fpgrowth (complex)": partial(fim.fpgrowth, algo="c"),
        "eclat": fim.eclat,
        "apriori": fim.apriori,
    }
    return {
        f"PyFIM {name}{note}": lambda mine=mine: mine(baskets(), **options)
        for name, mine in algorithms.items()
    }


def _rusket_rules(job, form):
    rusket = _import_rusket()
    given = job.lists(job.items) if form == "lists" else job.frame()
    # Both are quicker than rusket's from_transactions.
    encode = _encode_lists if form == "lists" else rusket.from_transactions_csr

    def mine(method):
        matrix, names = encode(given)
        itemsets = rusket.mine(matrix, _support(job), use_colnames=False, method=method)
        rules = rusket.association_rules(
            itemsets, job.size, min_threshold=_confidence(job), return_metrics=_MEASURES
        )
        return rules, names

    ways = {f"rusket {method}": partial(mine, method) for method in _RUSKET_METHODS}
    return ways, lambda found: _rules_answer(job, *found)


def _pyfim_rules(job, form):
    import fim
    import polars as pl

    given = job.lists(job.items) if form == "lists" else job.frame()

    def baskets():
        if form == "lists":
            return given
        return pl.from_pandas(given).group_by("basket").agg("item")["item"].to_list()

    def answer(found):  # Its rules have one item on the right.
        rules = answers.of_rules((left, [right], count) for right, left, count, _, _ in found)
        return {"simple rules": rules["simple rules"]}

    # Mode "o" counts support on both sides of a rule, as the others do.
    thresholds = {"supp": -job.min_count, "conf": 100 * _confidence(job), "mode": "o"}
    return _pyfim_ways(fim, baskets, target="r", zmin=2, report="acl", **thresholds), answer


def _mlxtend_rules(job, form):
    import pandas as pd
    import rusket
    from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth

    given = job.lists(job.items) if form == "lists" else job.frame()
    # Both are quicker than TransactionEncoder or a pivot.
    encode = _encode_lists if form == "lists" else rusket.from_transactions_csr

    def mine(algorithm):
        matrix, names = encode(given)
        itemsets = algorithm(pd.DataFrame(matrix.astype(bool).toarray("F")), _support(job))
        rules = association_rules(
            itemsets, job.size, min_threshold=_confidence(job), return_metrics=_MEASURES
        )
        return rules, names

    # Without low_memory, apriori asks for baskets × candidates bytes: many gigabytes here.
    algorithms = {"fpgrowth": fpgrowth, "apriori": partial(apriori, low_memory=True)}
    ways = {f"mlxtend {name}": partial(mine, each) for name, each in algorithms.items()}
    return ways, lambda found: _rules_answer(job, *found)


def _import_rusket():
    # It imports these at its first call, which would count against the first trial of each way.
    for name in ("pandas", "pyarrow.compute", "scipy.sparse"):
        import_module(name)
    return import_module("rusket")


def _encode_lists(baskets):
    ids = defaultdict(count().__next__)
    offsets = np.cumsum([0, *map(len, baskets)])
    item_ids = np.fromiter(
        map(ids.__getitem__, chain.from_iterable(baskets)), np.int32, offsets[-1]
    )
    return _matrix(offsets, item_ids, len(ids)), list(ids)


def _matrix(offsets, item_ids, n_items):
    from scipy.sparse import csr_matrix

    ones = np.ones(len(item_ids), np.uint8)
    matrix = csr_matrix((ones, item_ids.copy(), offsets), (len(offsets) - 1, n_items))
    matrix.sort_indices()
    return matrix


def _support(job):
    return (job.min_count - 0.5) / job.size


def _confidence(job):
    return job.min_confidence - 1e-10


def _counts(job, frame):
    return np.rint(frame["support"].to_numpy(float) * job.size).astype(int).tolist()


def _named(job, itemsets):
    return answers.of_itemsets((map(job.items.__getitem__, ids), count) for ids, count in itemsets)


def _rules_answer(job, rules, names):
    sides = (
        [map(names.__getitem__, side) for side in rules[column]]
        for column in ("antecedents", "consequents")
    )
    return answers.of_rules(zip(*sides, _counts(job, rules), strict=True))
