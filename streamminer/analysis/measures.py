"""Measures of interest, each a function of a rule's four counts.

Ratios are one division of two whole numbers where they can be, so that a rule that lies exactly on
a bound compares as equal to it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.analysis.fisher import log_p_values
from streamminer.kernels import Floats, Int64s
from streamminer.nodes import ROOT, Nodes

Z_95 = 1.959963984540054  # Standard deviations to each end of a 95% interval.
_LENGTHS = {"antecedent_length": 0, "consequent_length": 1, "length": -1}


class Counts(NamedTuple):
    """Baskets with both sides, with the antecedent, with the consequent, and in all."""

    both: Int64s
    left: Int64s
    right: Int64s
    n: int

    @classmethod
    def of(cls, tree: Nodes, rows: NDArray[Any]) -> "Counts":
        columns = tree.counts[rows.T].astype(np.int64, order="C")
        return cls(columns[-1], columns[0], columns[len(columns) // 2], int(tree.counts[ROOT]))

    @property
    def excess(self) -> Int64s:
        """How many more baskets hold both sides than chance would have it, times ``n``."""
        return self.both * self.n - self.left * self.right


def measure(name: str, tree: Nodes, rows: NDArray[Any]) -> NDArray[Any]:
    """Compute one measure of some rules or itemsets."""
    if name in _LENGTHS:
        return tree.lengths(rows[:, _LENGTHS[name]])
    return FORMULAS[name](Counts.of(tree, rows))


def _ratio(above: NDArray[Any], below: NDArray[Any], neutral: float) -> Floats:
    """Divide. 0/0 comes of a side that is in every basket, and so independent of the other."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((above == 0) & (below == 0), neutral, above / below)


def _lift(c: Counts) -> Floats:
    return c.both * c.n / (c.left * c.right)


def _lift_bound(c: Counts, z: float) -> Floats:
    """The delta method on the logarithm, with all four cells of the table random."""
    variance = 1 / c.both - 1 / c.n + (2 * c.both - c.left - c.right) / (c.left * c.right)
    return np.asarray(_lift(c) * np.exp(z * np.sqrt(variance.clip(0))))


def wilson_low(hits: Int64s | Floats, trials: Int64s | int) -> Floats:
    """The lower end of Wilson's 95% interval. The upper is 1 less that of the misses."""
    spread = Z_95 * np.sqrt(Z_95**2 + 4 * hits * (1 - hits / trials))
    return np.asarray(2 * hits * (hits / trials) / (2 * hits + Z_95**2 + spread))


def _zhangs_metric(c: Counts) -> Floats:
    return _ratio(c.excess, np.maximum(c.both * (c.n - c.left), c.left * (c.right - c.both)), 0)


def _odds_ratio(c: Counts) -> Floats:
    neither = c.n - c.left - c.right + c.both
    return _ratio(c.both * neither, (c.left - c.both) * (c.right - c.both), 1)


def _chi_squared(c: Counts) -> Floats:
    margins = (c.left * (c.n - c.left)).astype(float) * (c.right * (c.n - c.right))
    return _ratio(c.n * c.excess.astype(float) ** 2, margins, 0)


FORMULAS: dict[str, Callable[[Counts], NDArray[Any]]] = {
    "count": lambda c: c.both,
    "antecedent_count": lambda c: c.left,
    "consequent_count": lambda c: c.right,
    "baskets": lambda c: np.full(len(c.both), c.n),
    "support": lambda c: c.both / c.n,
    "antecedent_support": lambda c: c.left / c.n,
    "consequent_support": lambda c: c.right / c.n,
    "confidence": lambda c: c.both / c.left,
    "confidence_low": lambda c: wilson_low(c.both, c.left),
    "confidence_high": lambda c: 1 - wilson_low(c.left - c.both, c.left),
    "lift": _lift,
    "lift_low": lambda c: _lift_bound(c, -Z_95),
    "lift_high": lambda c: _lift_bound(c, Z_95),
    "leverage": lambda c: c.excess / c.n**2,
    "conviction": lambda c: _ratio(c.left * (c.n - c.right), c.n * (c.left - c.both), 1),
    "certainty": lambda c: _ratio(c.excess, c.left * (c.n - c.right), 0),
    "zhangs_metric": _zhangs_metric,
    "odds_ratio": _odds_ratio,
    "jaccard": lambda c: c.both / (c.left + c.right - c.both),
    "cosine": lambda c: c.both / np.sqrt(c.left * c.right),
    "kulczynski": lambda c: c.both * (c.left + c.right) / (2 * c.left * c.right),
    "imbalance_ratio": lambda c: abs(c.left - c.right) / (c.left + c.right - c.both),
    "chi_squared": _chi_squared,
    "p_value": lambda c: np.exp(log_p_values(*c)),
}
