"""Which rules chance cannot explain, given how many the search could have come up with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamminer.analysis.fisher import log_p_values
from streamminer.analysis.measures import Counts
from streamminer.kernels import Mask
from streamminer.nodes import Nodes


def significant(tree: Nodes, rules: NDArray[Any], min_count: int, rate: float) -> Mask:
    """Run Benjamini and Hochberg's procedure, weighted, over every pair of frequent itemsets.

    The strong rules alone are not the family: they were picked for being large, by luck or not.
    Fisher's test takes each side's count as given, so picking the sides does no such harm. Pairs
    that are not among the rules count as p = 1. Rules of 2 items get half of the rate, those of 3
    a quarter, and so on, so that the many long pairs do not drown the short ones.
    """
    if not len(rules) or not rate:
        return np.zeros(len(rules), np.bool_)
    frequent = np.bincount(tree.lengths(np.flatnonzero(tree.counts[1:] >= min_count) + 1))
    pairs, lengths = np.convolve(frequent, frequent) / 2, tree.lengths(rules[:, 2])
    weighted = log_p_values(*Counts.of(tree, rules))
    weighted += np.log(pairs[lengths]) + (lengths - 1) * np.log(2)
    # A rule and its mirror image are one test.
    sides = np.sort(rules[:, :2]).astype(np.int64)
    tests = np.sort(weighted[np.unique(sides[:, 0] << 32 | sides[:, 1], return_index=True)[1]])
    passing = tests[tests <= np.log(rate * np.arange(1, len(tests) + 1))]
    return np.asarray(weighted <= passing.max(initial=-np.inf))
