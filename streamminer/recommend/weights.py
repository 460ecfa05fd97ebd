"""Link weights: EASE among the commonest items, and shrunk confidence for every other pair.

EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019) is a ridge regression of
each item on all the others, which one matrix inverse solves for every item at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.baskets import Baskets, offsets_of
from streamminer.kernels import Floats, Int32s, Int64s
from streamminer.recommend.pairs import Pairs, weigh_pairs
from streamminer.recommend.scoring import Links

UNIT = 2**14
"""The stored weight that stands for 1."""

_DENSE_LINKS = 128
_SMALLEST_HALF = 32
# Confidences overlap where regression weights share the credit, so they count for less.
_CONFIDENCE_SHARE = 0.6
_CONFIDENCE_DOUBT = 20

_Weights = tuple[NDArray[Any], NDArray[Any], Floats]
"""Antecedents, consequents, and the weight of the link between each two."""


class Tuning(NamedTuple):
    """The parameters of a fit. The defaults serve where too few baskets can be held out."""

    ridge: float = 100.0
    """Shrinks the weights of rare items: about the count at which they are halved."""
    half_life: float = 0.4
    """The age at which a basket counts half, as a share of all those learned from."""
    size_power: float = 1.0
    """A basket counts as its size to the minus this power."""
    popularity: float = 0.1
    """How much of an item's share of the window's baskets is added to its score."""


def learn_links(
    baskets: Baskets, sizes: Int64s, tuning: Tuning, dense: int, item_counts: Int32s
) -> Links:
    """Weigh the links between items, each with a count of 1 until the window's is known.

    ``sizes`` are those that the baskets had before any item was left out.
    """
    pairs = weigh_pairs(baskets, _basket_weights(sizes, tuning), dense)
    parts = zip(_ease(pairs.gram, tuning.ridge), _confidences(pairs, tuning.ridge), strict=True)
    antecedents, consequents, values = (np.concatenate(part) for part in parts)
    rounded = np.rint(values * UNIT).clip(-(2**15), 2**15 - 1).astype(np.int16)
    kept = np.flatnonzero(rounded)
    kept = kept[np.argsort(antecedents[kept] * len(item_counts) + consequents[kept])]
    starts = offsets_of(np.bincount(antecedents[kept], minlength=len(item_counts)))
    counts = np.ones(len(kept), np.int32)
    return Links(starts, consequents[kept].astype(np.int32), rounded[kept], counts, item_counts)


def _basket_weights(sizes: Int64s, tuning: Tuning) -> Floats:
    """Scale weights to the evidence that they keep, so that the ridge means the same for all."""
    if not len(sizes):
        return np.zeros(0)
    recency = 0.5 ** np.minimum(np.linspace(1, 0, len(sizes)) / tuning.half_life, 60)  # Never 0.
    by_size = 1 / sizes**tuning.size_power
    scale = recency.sum() / (recency @ recency) * sizes.sum() / (by_size @ sizes)
    return np.asarray(scale * recency * by_size)


def _ease(gram: Floats, ridge: float) -> _Weights:
    """Give the largest weights from each item, of either sign. It overwrites ``gram``."""
    gram[np.diag_indices_from(gram)] += ridge
    weights = _invert(gram)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    width = min(_DENSE_LINKS, len(gram))
    columns = np.argpartition(-np.abs(weights), width - 1)[:, :width].ravel()
    rows = np.arange(len(gram)).repeat(width)
    return rows, columns, weights[rows, columns]


def _invert(matrix: Floats) -> Floats:
    """Invert a positive definite matrix in place, by halves: symmetry saves half of the work."""
    half = len(matrix) // 2
    if half < _SMALLEST_HALF:
        matrix[:] = np.linalg.inv(matrix)
        return matrix
    first, between, last = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    solved = _invert(first) @ between
    last -= between.T @ solved
    between[:] = -solved @ _invert(last)
    first -= between @ solved.T
    matrix[half:, :half] = between.T
    return matrix


def _confidences(pairs: Pairs, ridge: float) -> _Weights:
    """Give the weights to each item's partners outside the dense items."""
    rows, places = np.nonzero(pairs.shared)
    shrunk = pairs.shared[rows, places] / (pairs.totals[rows] + ridge + _CONFIDENCE_DOUBT)
    return rows, pairs.partners[rows, places], _CONFIDENCE_SHARE * shrunk
