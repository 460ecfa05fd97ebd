"""Whether a proportion has moved by more than it usually does. Row 0 is the period under test."""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from streamminer.kernels import Floats, Int64s, Mask

_TINY = 1e-9
_MEDIAN_CHI_SQUARED = 0.4549
# Fewer rules than this say nothing of what is typical, since one cause could move most of them.
_FEWEST_PEERS = 40
# The weight of its peers' dispersion in a rule's, as a number of periods.
_PEER_PERIODS = 2


class Table(NamedTuple):
    """A 2×2 table for each rule: its hits and trials, before and after."""

    hits_before: Floats
    trials_before: Floats
    hits_after: Floats
    trials_after: Floats

    @classmethod
    def of(cls, hits: Floats, trials: Floats) -> Self:
        return cls(hits[1:].sum(axis=0), trials[1:].sum(axis=0), hits[0], trials[0])

    @property
    def before(self) -> Floats:
        return self.hits_before / np.maximum(self.trials_before, _TINY)

    @property
    def after(self) -> Floats:
        return self.hits_after / np.maximum(self.trials_after, _TINY)

    @property
    def log_odds_ratio(self) -> Floats:
        return _log_odds(self.hits_after, self.trials_after, self) - _log_odds(
            self.hits_before, self.trials_before, self
        )

    def take(self, chosen: Int64s) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def pearson(self) -> Floats:
        """Pearson's chi-squared: quick, and right near the middle of its distribution."""
        trials = np.maximum(self.trials_before + self.trials_after, _TINY)
        share = (self.hits_before + self.hits_after) / trials
        variance = share * (1 - share) * self.trials_before * self.trials_after / trials
        return (self.hits_after - share * self.trials_after) ** 2 / np.maximum(variance, _TINY)

    def deviance(self) -> Floats:
        """The likelihood-ratio chi-squared, corrected for continuity.

        Far in the tail it follows Fisher's exact test, and it takes weighted counts too.
        """
        trials = np.array([self.trials_before, self.trials_after])
        share = (self.hits_before + self.hits_after) / np.maximum(trials.sum(axis=0), _TINY)
        excess = self.hits_after - share * self.trials_after
        excess -= np.clip(excess, -0.5, 0.5)
        expected = np.vstack([trials * share, trials * (1 - share)])
        observed = expected + np.array([-excess, excess, excess, -excess])
        ratios = np.maximum(observed, _TINY) / np.maximum(expected, _TINY)
        return np.asarray(np.maximum(2 * (observed * np.log(ratios)).sum(axis=0), 0))


def peer_dispersion(table: Table, are_items: Mask) -> Floats:
    """How many times the binomial variance the typical rule of each one's kind and size shows."""
    hits = np.maximum(table.hits_before + table.hits_after, 1)
    groups = 2 * (np.log2(hits) / 2).astype(np.int64) + are_items
    tested = (table.trials_before > 0) & (table.trials_after > 0)
    chi_squared = table.pearson()
    typical = np.ones(groups.max(initial=0) // 2 * 2 + 2)
    for group in np.flatnonzero(np.bincount(groups[tested]) >= _FEWEST_PEERS):
        peers = np.sort(chi_squared[tested & (groups == group)])  # Far quicker than np.median.
        median = (peers[(len(peers) - 1) // 2] + peers[len(peers) // 2]) / 2
        typical[group] = median / _MEDIAN_CHI_SQUARED
    # Dispersion grows with the count, so a group has at least that of the rarer ones.
    return np.asarray(np.maximum.accumulate(np.maximum(typical, 1).reshape(-1, 2)).ravel()[groups])


def dispersion(hits: Floats, trials: Floats, peers: Floats) -> Floats:
    """Widen the peers' dispersion for a rule whose own reference periods vary more."""
    hits, trials = hits[1:], trials[1:]
    share = hits.sum(axis=0) / np.maximum(trials.sum(axis=0), _TINY)
    variances = np.maximum(trials * share * (1 - share), _TINY)
    chi_squared = ((hits - trials * share) ** 2 / variances).sum(axis=0)
    freedom = np.maximum((trials > 0).sum(axis=0) - 1, 0)
    own = (chi_squared + _PEER_PERIODS * peers) / (freedom + _PEER_PERIODS)
    return np.asarray(np.maximum(own, peers))


def critical_values(table: Table, false_alerts: float) -> Floats:
    """The chi-squared that each rule must reach, for so many false alerts among them all.

    Rules share those by their pooled counts, so that the many rare do not drown the few common.

    >>> critical_values(Table(*np.ones((4, 1))), 0.05).round(2)
    array([3.84])
    """
    octaves = np.log2(np.maximum(table.hits_before + table.hits_after, 1)).astype(np.int64)
    rules = np.bincount(octaves)
    weights = 2.0 ** np.arange(len(rules))
    levels = np.clip(false_alerts * weights / max(rules @ weights, 1), 1e-300, 1)
    return np.array([NormalDist().inv_cdf(level / 2) ** 2 for level in levels])[octaves]


def p_value(chi_squared: float) -> float:
    """The two-sided probability of a chi-squared of one degree of freedom."""
    return math.erfc(math.sqrt(chi_squared / 2))


def _log_odds(hits: Floats, trials: Floats, table: Table) -> Floats:
    # One more basket in all, shared by size, keeps the odds finite and favours neither side.
    spare = (trials + _TINY) / (table.trials_before + table.trials_after + _TINY)
    return np.log((hits + spare) / (np.maximum(trials - hits, 0) + spare))
