"""The drift monitor of one segment."""

from collections.abc import Mapping
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from streamminer.baskets import Baskets
from streamminer.drift.blobs import Changes, pack, unpack
from streamminer.drift.history import NO_HOUR, History
from streamminer.drift.incidents import SETTLES_AFTER, Alert, Incident, Incidents, stored_incidents
from streamminer.drift.periods import DAY, HOUR, SCALES, WEEK, Period, Scale, hour_iso, local_hour
from streamminer.drift.review import PLANS, Review
from streamminer.drift.samples import fingerprints, paired
from streamminer.kernels import Int64s
from streamminer.settings.drift import DriftSettings
from streamminer.times import SECOND_US

GRACE_US = 600 * SECOND_US
"""A period is tested this long after its end, so that slow tills are in it."""


class Dated(NamedTuple):
    """Baskets, and the event time of each."""

    baskets: Baskets
    times_us: Int64s


class Status(NamedTuple):
    """Whether drift can be seen yet."""

    ready: bool
    tested: dict[Scale, str]
    """When the last hour, day and week that could be tested ended."""
    open_incidents: int
    message: str


class Head(msgspec.Struct):
    """How far a monitor has come."""

    zone: str
    closed: int = NO_HOUR
    """No period that ends at or before this hour will be tested again."""
    tested: dict[Scale, str] = {}

    def status(self, open_incidents: int) -> Status:
        scales = [scale for scale in SCALES.values() if scale in self.tested]
        message = f"Watching for drift by {' and '.join(scales)}."
        if not scales:
            message = (
                "There is not yet enough history to see drift: it takes two days of "
                f"{PLANS[DAY].fewest_baskets:,} baskets, or three weeks of "
                f"{PLANS[WEEK].fewest_baskets:,}."
            )
        return Status(bool(scales), dict(self.tested), open_incidents, message)


def stored_status(blobs: Mapping[str, bytes]) -> Status:
    """Read whether drift can be seen yet. Needs no ``sample/`` blob."""
    head = next(unpack(blobs, "head", Head), Head("UTC"))
    return head.status(sum(not incident.closed for incident in stored_incidents(blobs)))


class DriftMonitor:
    """Samples baskets as they come, and tests each hour, day and week once it has closed."""

    def __init__(
        self,
        segment: str,
        settings: DriftSettings,
        zone: ZoneInfo,
        blobs: Mapping[str, bytes] | None = None,
    ) -> None:
        """Start afresh, or from all the ``blobs`` that an earlier monitor's changes came to."""
        blobs = blobs or {}
        self._budget, self._zone = float(settings.drift_budget), zone
        self._head = next(unpack(blobs, "head", Head), Head(zone.key))
        self._head_changed = False
        self._history = History(zone, blobs, self._head.closed)
        self._incidents = Incidents(segment, zone, blobs)
        if self._head.zone != zone.key:  # The hours of another zone are no reference.
            self._history.clear()
            self._head = Head(zone.key, self._head.closed)
        self._due: set[Period] = set()
        self._plan()

    @property
    def outbox(self) -> list[Alert]:
        """The alerts that have not been acknowledged, oldest first."""
        return list(self._incidents.outbox.values())

    @property
    def incidents(self) -> list[Incident]:
        """The open and recently closed incidents, newest first."""
        return self._incidents.all[::-1]

    @property
    def is_spent(self) -> bool:
        """Whether it has nothing left to test or to tell."""
        watching = self._budget and (self._history.samples or self._incidents.open)
        return not (watching or self._incidents.outbox)

    @property
    def status(self) -> Status:
        if not self._budget:
            return Status(False, {}, 0, "Drift is off, since drift_budget is 0.")
        return self._head.status(len(self._incidents.open))

    def follow(self, entered: Dated, voided: Dated | None = None) -> None:
        """Take new baskets, and those that were voided or replaced, but not those that expired."""
        if not self._budget:
            return
        if voided and len(voided.baskets):
            # A retry leaves and enters with the same time and items, and so changes nothing.
            new, gone = (fingerprints(each, each.items, at) for each, at in (entered, voided))
            left, kept = ~paired(gone, new), np.flatnonzero(~paired(new, gone))
            self._history.remove(gone[left], voided.times_us[left])
            entered = Dated(entered.baskets.take(kept), entered.times_us[kept])
        self._expect(self._history.add(*entered))

    def advance(self, clock_us: int, *, segments: int = 1, backfill: bool = False) -> None:
        """Test the periods that have closed, with one of ``segments`` shares of the budget."""
        hour = local_hour(clock_us - GRACE_US, self._zone)
        if hour <= self._head.closed or not self._budget:
            return
        while due := sorted(period for period in self._due if period.end <= hour):
            for period in due:
                self._due.remove(period)
                self._history.age(period.end - 1)
                if self._close(period, self._budget / segments, backfill):
                    break  # The day on which a new incident settles may be due too.
        self._head.closed = hour
        self._history.age(hour)
        if self._history.limit_future(hour):
            self._plan()

    def acknowledge(self, alerts: int) -> None:
        """Drop the first so many alerts of the outbox, which have been published."""
        self._incidents.acknowledge(alerts)

    def changes(self) -> Changes:
        """Take what has changed since the last call. If it is not stored, rebuild the monitor."""
        samples, incidents = self._history.changes(), self._incidents.changes()
        changes = Changes(samples.blobs | incidents.blobs, samples.removed + incidents.removed)
        if any(changes) or self._head_changed:
            changes.blobs["head"], self._head_changed = pack(self._head), False
        return changes

    def _plan(self) -> None:
        self._due.clear()
        self._expect(list(self._history.samples))
        self._expect([each.first.start + SETTLES_AFTER - 1 for each in self._incidents.open])

    def _expect(self, hours: list[int]) -> None:
        fewest, days = PLANS[HOUR].fewest_baskets, {hour - hour % DAY for hour in hours}
        periods = [Period.holding(day, length) for day in days for length in (DAY, WEEK)]
        periods += [Period.holding(at, HOUR) for at in hours if self._history.seen([at]) >= fewest]
        self._due.update(period for period in periods if period.end > self._head.closed)

    def _close(self, period: Period, budget: float, backfill: bool) -> bool:
        """Test a period, and say whether an incident has opened."""
        review = Review.of(period, self._history, budget, self._incidents.all)
        findings = list(review.findings()) if review else []
        for incident in self._incidents.open:
            self._follow_up(incident, period, review, backfill)
        for finding, size in findings:
            self._incidents.begin(finding, size, period, backfill)
            self._expect([period.start + SETTLES_AFTER - 1])
        if review:
            self._head.tested[SCALES[period.length]] = hour_iso(period.end, self._zone)
            self._head_changed = True
        return bool(findings)

    def _follow_up(
        self, incident: Incident, period: Period, review: Review | None, backfill: bool
    ) -> None:
        is_later = period.start >= incident.first.end and period.length >= incident.first.length
        if review and is_later and (reading := review.reading(incident)):
            incident.latest, incident.latest_p_value = reading.level, reading.p_value
            incident.calm = incident.calm + 1 if reading.is_normal else 0
            self._incidents.note(incident)
        # One quiet hour or day can be luck, and an incident that closed too soon would open again.
        returned = incident.calm >= (1 if period.length == WEEK else 2)
        settled = period.length > HOUR and period.end >= incident.first.start + SETTLES_AFTER
        if returned or settled:
            self._incidents.close(incident, period, backfill, returned=returned)
