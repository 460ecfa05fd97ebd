"""One closed period, held against the periods that it should resemble."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from streamminer.baskets import Baskets, Item
from streamminer.drift.causes import (
    MIN_ODDS_RATIO,
    MIN_SHARE,
    TELLING,
    Bar,
    Cause,
    find_causes,
    table_of,
)
from streamminer.drift.findings import Finding, Level
from streamminer.drift.history import History
from streamminer.drift.incidents import Incident
from streamminer.drift.panel import LONGEST, Panel, Tally, matching_weights
from streamminer.drift.periods import DAY, HOUR, WEEK, Period
from streamminer.drift.statistics import Table, p_value


class Plan(NamedTuple):
    """How periods of one length are tested."""

    fewest_baskets: int
    most_baskets: int
    """The size of the sample of each period."""
    weeks: int
    """How many earlier weeks supply a reference."""
    min_share: float
    longest: int
    budget_share: float
    """Short periods have baskets to spare, and weeks need the power. Some is kept in reserve."""


PLANS = {
    HOUR: Plan(1_000, 2_500, 4, 0.01, 2, 0.1),
    DAY: Plan(1_000, 10_000, 4, MIN_SHARE, LONGEST, 0.1),
    WEEK: Plan(200, 20_000, 8, MIN_SHARE, LONGEST, 0.5),
}

# With little history, what a rule usually does is unknown, so only a large change counts.
_WARY_ODDS_RATIO = 2.0
# More causes than this in one period are one event, such as a holiday.
_MOST_CAUSES = 5
# A rule is back once it is within this share of the way to where it had gone.
_NEARLY_BACK = 1 / 3


class Reading(NamedTuple):
    """Where an incident's rule stands in a later period."""

    level: Level
    p_value: float
    is_normal: bool


class Review:
    """The counts of a period and its references, without what incidents have spoiled."""

    def __init__(
        self,
        history: History,
        periods: dict[Period, list[Baskets]],
        bar: Bar,
        incidents: Sequence[Incident],
    ) -> None:
        self._period, *references = periods
        self._bar, self._vocabulary = bar, history.vocabulary
        self._known = [
            items for each in incidents if each.covers(self._period) for items in each.causes()
        ]
        watched = self._vocabulary.find([item for items in self._known for item in items])
        self._panel = Panel(list(periods.values()), watched[watched >= 0])
        self._spoiled = [
            self._bitmaps(
                item
                for each in incidents
                if each.spoils(reference)
                for items in each.causes()
                for item in items
            )
            for reference in references
        ]

    @classmethod
    def of(
        cls, period: Period, history: History, budget: float, incidents: Sequence[Incident]
    ) -> Self | None:
        """Prepare a period's review, unless it has too few baskets or too little history."""
        plan = PLANS[period.length]
        if history.seen(period.hours) < plan.fewest_baskets:
            return None
        if period.length == HOUR and history.has_one_time(period.start):
            return None  # These receipts have a date and no time, and wait for their day's test.
        strata = history.strata(period, plan.most_baskets)
        if not any(map(len, strata)):  # They were all voided.
            return None
        false_alerts = budget * plan.budget_share * period.length / WEEK
        for candidates, fewest, bar in _choices(period, false_alerts):
            references = _comparable(history, strata, candidates, plan)
            if len(references) >= fewest:
                if len(references) == 1:
                    bar = bar._replace(odds_ratio=_WARY_ODDS_RATIO)
                return cls(history, {period: strata, **references}, bar, incidents)
        return None

    def findings(self) -> Iterator[tuple[Finding, float]]:
        """Give the causes that no incident accounts for, each with its log odds ratio."""
        causes = self._causes(min_share := PLANS[self._period.length].min_share)
        if min_share > MIN_SHARE and any(cause.is_rising_item for cause in causes):
            # The references dilute a new pair, which may then show only in its items.
            causes = self._causes(MIN_SHARE) or causes
        if len(causes) > _MOST_CAUSES:
            causes = [*causes[: _MOST_CAUSES - 1], _as_one(causes[_MOST_CAUSES - 1 :])]
        for cause in causes:
            tally = self._unspoiled(self._panel.tally(cause.moves[0].bitmaps))
            size = table_of(tally).log_odds_ratio
            yield cause.finding(), float(size[0])

    def reading(self, incident: Incident) -> Reading | None:
        """Look at an open incident's rule, if this period has enough of it to judge by."""
        items = incident.opened.rule.items
        if len(bitmaps := self._bitmaps(items)) < len(items):
            return None
        tally = self._unspoiled(self._panel.tally(bitmaps))
        table = table_of(tally)
        if not table.trials_before[0]:  # The incident is as old as the references.
            before = incident.opened.before
            table = Table(np.array([before.count]), np.array([before.antecedent_count]), *table[2:])
        usual = (table.hits_before + 0.5) / (table.trials_before + 1)
        odds = np.exp(incident.log_odds_ratio) * usual / (1 - usual)
        moved = odds / (1 + odds)
        if table._replace(hits_after=moved * table.trials_after).deviance()[0] < TELLING:
            return None
        deviance = float(table.deviance()[0])
        way = float(((table.after - usual) / (moved - usual))[0])
        small = abs(table.log_odds_ratio[0]) < np.log(MIN_ODDS_RATIO)
        is_normal = way < _NEARLY_BACK and (way < 0 or small or deviance < TELLING)
        level = Level.of(tally.counts[0, 0], tally.antecedent_counts[0, 0])
        return Reading(level, p_value(deviance), bool(is_normal))

    def _causes(self, min_share: float) -> list[Cause]:
        tally = self._panel.candidates(min_share, PLANS[self._period.length].longest)
        known = [
            bitmaps for items in self._known if len(bitmaps := self._bitmaps(items)) == len(items)
        ]
        return find_causes(self._panel, self._unspoiled(tally), self._bar, known)

    def _bitmaps(self, items: Iterable[Item]) -> tuple[int, ...]:
        item_ids = self._vocabulary.find(list(items))
        return tuple(filter(None, self._panel.bitmaps(item_ids[item_ids >= 0])))

    def _unspoiled(self, tally: Tally) -> Tally:
        if not any(self._spoiled):
            return tally
        spoiled = [np.isin(tally.rules, bitmaps).any(axis=1) for bitmaps in [(), *self._spoiled]]
        return tally.within(~np.array(spoiled))


def _choices(period: Period, false_alerts: float) -> Iterator[tuple[list[Period], int, Bar]]:
    """Give references from best to worst, with how many it takes and their bar."""
    same_weekday = period.earlier(WEEK, PLANS[period.length].weeks)
    yield same_weekday, 2 if period.length == WEEK else 1, Bar(false_alerts)
    if period.length < WEEK:
        days = period.earlier(DAY, 6)
        alike = [day for day in days if day.at_weekend == period.at_weekend]
        yield alike, 2, Bar(false_alerts, _WARY_ODDS_RATIO)
        yield days, 1, Bar(false_alerts, vanished_items_only=True)


def _comparable(
    history: History, strata: list[Baskets], candidates: list[Period], plan: Plan
) -> dict[Period, list[Baskets]]:
    """Sample the periods that have enough baskets at the same times as the one under test."""
    sampled = {each: history.strata(each, plan.most_baskets) for each in candidates}
    sizes = np.array([list(map(len, each)) for each in (strata, *sampled.values())])
    enough = (matching_weights(sizes) * sizes).sum(axis=1)[1:] >= plan.fewest_baskets / 2
    return dict(compress(sampled.items(), enough))


def _as_one(causes: list[Cause]) -> Cause:
    moves = [cause.moves[0] for cause in causes] + causes[0].moves[1:]
    return Cause(causes[0].bitmaps, moves)
