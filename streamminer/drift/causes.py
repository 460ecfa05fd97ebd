"""From the rules that have moved to the few causes that explain them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamminer.baskets import Baskets
from streamminer.drift.findings import NEGLIGIBLE, Finding, Level, Sides
from streamminer.drift.panel import LONGEST, Panel, Tally
from streamminer.drift.statistics import (
    Table,
    critical_values,
    dispersion,
    p_value,
    peer_dispersion,
)
from streamminer.errors import InputError
from streamminer.kernels import Floats, Int64s

MIN_ODDS_RATIO = 1.4
"""A smaller change is not worth an alert, however certain: 65% to 57%, or 10% to 13.5%."""

MIN_SHARE = 0.002
"""A rule is tested if it is in this share of the baskets of both sides together."""

TELLING = 9
"""The deviance that settles a question about one given rule: three standard deviations."""

_MOST_RELATED = 100
# An antecedent this rare has no confidence to compare with.
_FEWEST_TRIALS = 5
# A move is explained once no more than this share of its evidence is left.
_LEFT_OVER = 1 / 3


class Bar(NamedTuple):
    """What a move must reach."""

    false_alerts: float
    """How many all the rules together may raise by chance."""
    odds_ratio: float = MIN_ODDS_RATIO
    vanished_items_only: bool = False


class Move(NamedTuple):
    """A rule that has moved."""

    rule: Sides
    bitmaps: tuple[int, ...]
    before: Level
    after: Level
    p_value: float
    deviance: float
    needed: float
    """The deviance that would just pass the bar."""

    def size_in(self, table: Table) -> float:
        """A table's log odds ratio, which is positive if it goes the way that this move does."""
        rising = self.after.confidence > self.before.confidence
        return float(table.log_odds_ratio[0]) * (1 if rising else -1)


class Cause(NamedTuple):
    """The itemset at the root of some moves."""

    bitmaps: frozenset[int]
    moves: list[Move]

    @property
    def is_rising_item(self) -> bool:
        lead = self.moves[0]
        return len(lead.bitmaps) == 1 and lead.after.confidence > lead.before.confidence

    def finding(self) -> Finding:
        lead, *others = self.moves
        related = tuple(move.rule for move in others[:_MOST_RELATED])
        return Finding.of(lead.rule, lead.before, lead.after, lead.p_value, related)


def compare(before: Baskets, after: Baskets, *, false_alerts: float = 0.05) -> list[Finding]:
    """Find what differs between two sets of baskets: one finding a cause, the clearest first.

    >>> usual = [["tea", "milk"], ["tea"], ["bread", "milk"], ["bread", "jam"]] * 50
    >>> no_milk = [[item for item in basket if item != "milk"] for basket in usual]
    >>> [each.summary for each in compare(*map(Baskets.from_lists, (usual, no_milk)))]
    ['milk vanished, from 50% to 0.0% of baskets.']
    """
    for side, baskets in (("before", before), ("after", after)):
        if not len(baskets):
            raise InputError(f"there is nothing to compare: no basket comes {side}")
    both = Baskets.concat([after, before])
    panel = Panel([[both[: len(after)]], [both[len(after) :]]])
    causes = find_causes(panel, panel.candidates(MIN_SHARE / 2, LONGEST), Bar(false_alerts))
    return [cause.finding() for cause in causes]


def trials_of(tally: Tally) -> Floats:
    """What each rule is a share of: its antecedent's baskets, or all if the antecedent is new."""
    is_new = tally.antecedent_counts[1:].sum(axis=0) < _FEWEST_TRIALS
    return np.where(is_new, tally.baskets, tally.antecedent_counts)


def find_causes(
    panel: Panel, tally: Tally, bar: Bar, known: Iterable[Iterable[int]] = ()
) -> list[Cause]:
    """Put each rule that has moved under the first cause that explains it. Give the new causes."""
    causes = [Cause(frozenset(bitmaps), []) for bitmaps in known]
    old, evidence = len(causes), _Evidence(panel, tally, bar)
    for move in evidence.moves():
        moves = [move]
        while not (cause := _cause_of(panel, moves[0], causes)):
            if shorter := evidence.shorter(moves[0]):
                moves.insert(0, shorter._replace(p_value=min(shorter.p_value, move.p_value)))
            else:
                causes.append(cause := Cause(frozenset(moves[0].bitmaps), []))
                break
        cause.moves.extend(moves)
    return causes[old:]


class _Evidence:
    """The test of every rule of a tally."""

    def __init__(self, panel: Panel, tally: Tally, bar: Bar) -> None:
        self._panel, self._tally, self._bar = panel, tally, bar
        self._trials, self._are_items = trials_of(tally), tally.rules[:, 1] == 0
        self._table = Table.of(tally.counts, self._trials)
        self._peers = peer_dispersion(self._table, self._are_items)
        self._critical = critical_values(self._table, bar.false_alerts)

    def moves(self) -> list[Move]:
        """Give the rules that pass the bar, the best explanation first."""
        table, bar = self._table, self._bar
        # Pearson's statistic is quicker, and never under a third of the deviance.
        least = self._critical * self._peers
        near = np.flatnonzero(3 * table.pearson() >= least)
        near = near[table.take(near).deviance() >= least[near]]
        if not len(near):
            return []
        table = table.take(near)
        large = abs(table.log_odds_ratio) >= math.log(bar.odds_ratio)
        if bar.vanished_items_only:
            large = self._are_items[near] & (table.after <= NEGLIGIBLE * table.before)
        return [move for move in self._ranked(near[large]) if move.deviance >= move.needed]

    def shorter(self, move: Move) -> Move | None:
        """Find a shorter rule that has moved too, if too erratically to pass the bar itself."""
        consequent, *antecedent = move.bitmaps
        found = []
        for dropped in antecedent:
            rule = [consequent, *(each for each in antecedent if each != dropped), 0, 0][:LONGEST]
            rest = table_of(self._panel.tally(rule, [dropped]))
            if move.size_in(rest) >= math.log(MIN_ODDS_RATIO) and rest.deviance()[0] >= TELLING:
                found += np.flatnonzero((self._tally.rules == rule).all(axis=1)).tolist()
        shorter = self._ranked(np.array(found, np.int64))
        # An item can stir for reasons of its own, so it must hold much of the evidence.
        least = move.deviance / 2 if len(antecedent) == 1 else 0
        return next((each for each in shorter if each.deviance >= least), None)

    def _ranked(self, chosen: Int64s) -> list[Move]:
        """Rank by deviance, of which an item that runs out has more than its rules, and a rule
        that changes alone has more than its items. Ties go by name, since ids do not last."""
        tally, deviance = self._tally.take(chosen), self._table.take(chosen).deviance()
        widening = dispersion(tally.counts, self._trials[:, chosen], self._peers[chosen])
        evidence = np.maximum(deviance, Table.of(tally.counts, tally.baskets).deviance())
        levels = np.transpose(Table.of(tally.counts, tally.antecedent_counts)).tolist()
        ranked = []
        for at, rule in enumerate(tally.rules.tolist()):
            move = Move(
                Sides(self._panel.items(rule[1:]), self._panel.items(rule[:1])),
                tuple(filter(None, rule)),
                Level.of(*levels[at][:2]),
                Level.of(*levels[at][2:]),
                p_value(deviance[at] / widening[at]),
                deviance[at],
                self._critical[chosen[at]] * widening[at],
            )
            rank = round(evidence[at], 6), len(move.bitmaps), round(deviance[at], 6), str(move.rule)
            ranked.append((rank, move))
        return [move for _, move in sorted(ranked, key=lambda each: each[0], reverse=True)]


def _cause_of(panel: Panel, move: Move, causes: list[Cause]) -> Cause | None:
    own = set(move.bitmaps)
    for cause in causes:
        if cause.bitmaps <= own or (len(own) > 1 and own <= cause.bitmaps):
            return cause
    enough = _LEFT_OVER * move.deviance
    mostly = np.clip(move.needed, enough, 2 * enough)  # What is left would not pass the bar.
    for cause in causes:
        if own & cause.bitmaps and _rest(panel, move, cause.bitmaps) < mostly:
            return cause
        # An item that has only moved along with another is part of that cause, with its rules.
        for other in cause.moves:
            if len(other.bitmaps) == 1 and other.bitmaps[0] in own:
                return cause
            is_link = len(own) == 1 and len(other.bitmaps) == 2 and own <= set(other.bitmaps)
            if is_link and _rest(panel, move, other.bitmaps) < enough:
                return cause
    return None


def _rest(panel: Panel, move: Move, itemset: Iterable[int]) -> float:
    """What is left of a move's deviance in the baskets that lack the other items of an itemset."""
    without = [each for each in itemset if each not in move.bitmaps]
    rest = table_of(panel.tally(move.bitmaps, without))
    return float(rest.deviance()[0]) if move.size_in(rest) > 0 else 0


def table_of(tally: Tally) -> Table:
    """Pool the references of each rule."""
    return Table.of(tally.counts, trials_of(tally))
