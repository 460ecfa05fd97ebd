"""A brute-force miner, which shares nothing with the product."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations


def subsets(items, sizes):
    return (subset for size in sizes for subset in combinations(sorted(set(items)), size))


def min_count(support, n_baskets):
    return max(1, math.ceil(Fraction(str(support)) * n_baskets))


def itemsets(baskets, min_count, max_length=None):
    """Count every subset of every basket."""
    counts = Counter()
    for basket in baskets:
        counts.update(subsets(basket, range(1, (max_length or len(basket)) + 1)))
    return {items: count for items, count in counts.items() if count >= min_count}


def rules(counts, n_baskets, min_confidence, min_lift=0, max_consequent=None):
    """Try every split of every itemset. Gives (antecedent, consequent) -> count."""
    strong = {}
    for items, count in counts.items():
        for consequent in subsets(items, range(1, min(len(items) - 1, max_consequent or 99) + 1)):
            antecedent = tuple(item for item in items if item not in consequent)
            confidence = Fraction(count, counts[antecedent])
            lift = confidence * n_baskets / counts[consequent]
            if confidence >= Fraction(str(min_confidence)) and lift >= Fraction(str(min_lift)):
                strong[antecedent, consequent] = count
    return strong


def as_counts(found):
    """The product's itemsets or rules, in the form that this module gives."""
    rows = [(row[0], row[1]) if len(row) == 2 else (row[:2], row[2]) for row in found]
    assert len(dict(rows)) == len(rows), "something is listed twice"
    return dict(rows)
