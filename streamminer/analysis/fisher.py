"""Fisher's exact test, one-sided: do two itemsets share more baskets than chance would have it?"""

import math

import numpy as np
from numpy.typing import NDArray

from streamminer.kernels import Int64s, in_parallel, kernel, subroutine, threads_for

_NEGLIGIBLE = 1e-13


def log_p_values(both: Int64s, left: Int64s, right: Int64s, n: int) -> NDArray[np.float64]:
    """Give logarithms, since a real pair's p-value is often below the smallest float.

    >>> np.exp(log_p_values(np.array([4]), np.array([4]), np.array([4]), 8)) * 70
    array([1.])
    """
    # Sorted margins give a rule and its mirror image the very same number.
    tables = np.column_stack([both, np.minimum(left, right), np.maximum(left, right)])
    logs, threads = np.empty(len(tables)), threads_for(100 * len(tables))
    parts = zip(np.array_split(tables, threads), np.array_split(logs, threads), strict=True)
    in_parallel(lambda part: _test_all(part[0], n, part[1]), list(parts))
    return logs


@kernel
def _test_all(tables: Int64s, n: int, logs: NDArray[np.float64]) -> None:
    for at in range(len(tables)):
        both, left, right = tables[at, 0], tables[at, 1], tables[at, 2]
        if both * n > left * right:
            logs[at] = _log_tail(both, left, right, n)
        elif both <= max(0, left + right - n):
            logs[at] = 0
        else:
            # Fewer baskets with both sides are more with the left side alone.
            logs[at] = math.log1p(-math.exp(_log_tail(left - both + 1, left, n - right, n)))


@subroutine
def _log_tail(both: int, left: int, right: int, n: int) -> float:
    """Sum the hypergeometric distribution from ``both`` up. Past the mean, its terms shrink."""
    shared, only_left, only_right = float(both), float(left - both), float(right - both)
    neither = n - shared - only_left - only_right
    term = total = 1.0
    while term > _NEGLIGIBLE:
        shared, neither = shared + 1, neither + 1
        term *= only_left * only_right / (shared * neither)
        only_left, only_right = only_left - 1, only_right - 1
        total += term
    first = _log_choose(right, both) + _log_choose(n - right, left - both) - _log_choose(n, left)
    return first + math.log(total)


@subroutine
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
