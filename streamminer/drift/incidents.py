"""Incidents, which open once and close once, and the alerts that wait to be published."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any, Literal

import msgspec
import xxhash

from streamminer.baskets import Item
from streamminer.drift.blobs import Changes, pack, unpack
from streamminer.drift.findings import Finding, Level
from streamminer.drift.periods import SCALES, WEEK, Period, Scale, hour_iso

SETTLES_AFTER = 3 * WEEK
"""A level that has lasted this long is the norm."""

_MOST_CLOSED = 200


class Alert(Finding, frozen=True):
    """A record of the drift topic."""

    id: str
    state: Literal["opened", "closed"]
    segment: str
    period: Scale
    at: str
    backfill: bool

    def as_dict(self) -> dict[str, Any]:
        """The record as JSON has it."""
        record = msgspec.json.decode(msgspec.json.encode(self))
        return {"id": self.id, "state": self.state, **record}


class Incident(msgspec.Struct):
    """One cause, from the period in which it was found."""

    opened: Alert
    first: Period
    log_odds_ratio: float
    """The size of the change when it was found."""
    latest: Level
    latest_p_value: float
    until: int
    """The end of the period in which it closed, or else of the first."""
    calm: int = 0
    """How many periods in a row have looked normal."""
    closed: Alert | None = None
    returned: bool = False

    @property
    def since(self) -> int:
        """The change may have begun in the period before the one that showed it."""
        return self.first.start - self.first.length

    def as_dict(self) -> dict[str, Any]:
        """The record that opened it, in its present state, with how and when it closed."""
        closing = self.closed.as_dict() if self.closed else None
        ending = closing and {name: closing[name] for name in ("at", "after", "summary")}
        state = "closed" if closing else "opened"
        return self.opened.as_dict() | {"state": state, "closed": ending}

    def causes(self) -> list[tuple[Item, ...]]:
        """The itemsets whose further moves are no news."""
        own = self.opened.rule.items
        items = [each.consequent for each in self.opened.related if not each.antecedent]
        return [own, *(each for each in items if each[0] not in own)]

    def covers(self, period: Period) -> bool:
        """Whether it was under way during some of a period."""
        return not self.closed or period.overlap(self.since, self.until) > 0

    def spoils(self, reference: Period) -> bool:
        """Whether a period says nothing of what is now normal for its items."""
        if self.closed and not self.returned:
            return reference.start < self.first.start
        end = self.until if self.closed else reference.end
        return 10 * reference.overlap(self.first.start, end) > reference.length


class Incidents:
    """A segment's open and recently closed incidents, and its outbox."""

    def __init__(self, segment: str, zone: tzinfo, blobs: Mapping[str, bytes]) -> None:
        self.all = stored_incidents(blobs)[::-1]
        self.outbox = dict(unpack(blobs, "outbox/", tuple[int, Alert]))
        self._segment, self._zone = segment, zone
        self._changed: dict[str, object] = {}

    @property
    def open(self) -> list[Incident]:
        return [incident for incident in self.all if not incident.closed]

    def begin(self, finding: Finding, size: float, period: Period, backfill: bool) -> None:
        """Open an incident, whose id follows from its segment, its cause and its first period."""
        key = msgspec.json.encode([self._segment, sorted(map(str, finding.rule.items)), period])
        alert = Alert(
            **msgspec.structs.asdict(finding),
            id=xxhash.xxh3_64_hexdigest(key),
            state="opened",
            segment=self._segment,
            period=SCALES[period.length],
            at=hour_iso(period.end, self._zone),
            backfill=backfill,
        )
        incident = Incident(alert, period, size, finding.after, finding.p_value, period.end)
        self.all = sorted([*self.all, incident], key=_age)
        self._send(incident, alert)

    def close(self, incident: Incident, period: Period, backfill: bool, *, returned: bool) -> None:
        """Close an incident with the level last seen."""
        incident.until, incident.returned = period.end, returned
        incident.closed = msgspec.structs.replace(
            incident.opened.ending(incident.latest, incident.latest_p_value, returned=returned),
            state="closed",
            period=SCALES[period.length],
            at=hour_iso(period.end, self._zone),
            backfill=backfill,
        )
        self._send(incident, incident.closed)
        closed = sorted((each for each in self.all if each.closed), key=lambda each: each.until)
        for old in closed[:-_MOST_CLOSED]:
            self.all.remove(old)
            self._changed[f"incident/{old.opened.id}"] = None

    def note(self, incident: Incident) -> None:
        """Mark an incident as changed."""
        self._changed[f"incident/{incident.opened.id}"] = incident

    def acknowledge(self, alerts: int) -> None:
        """Drop the first alerts of the outbox."""
        for number in list(self.outbox)[:alerts]:
            del self.outbox[number]
            self._changed[_outbox_name(number)] = None

    def changes(self) -> Changes:
        """Take what differs from when this was last called."""
        changed, self._changed = self._changed, {}
        blobs = {name: pack(value) for name, value in changed.items() if value is not None}
        return Changes(blobs, [name for name in changed if name not in blobs])

    def _send(self, incident: Incident, alert: Alert) -> None:
        number = next(reversed(self.outbox), 0) + 1
        self.outbox[number] = alert
        self._changed[_outbox_name(number)] = number, alert
        self.note(incident)


def stored_incidents(blobs: Mapping[str, bytes]) -> list[Incident]:
    """Read the open and recently closed incidents, newest first. Needs no ``sample/`` blob."""
    return sorted(unpack(blobs, "incident/", Incident), key=_age, reverse=True)


def _age(incident: Incident) -> tuple[Period, str]:
    return incident.first, incident.opened.id


def _outbox_name(number: int) -> str:
    return f"outbox/{number:012}"
