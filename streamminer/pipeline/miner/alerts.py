"""The drift topic, on which an incident opens once and closes once, whatever Redis forgets."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from streamminer.drift import DriftMonitor
from streamminer.drift.incidents import Alert, Incident
from streamminer.drift.monitor import GRACE_US
from streamminer.ports import Broker, Record
from streamminer.settings import Settings
from streamminer.times import to_us

_UTC = ZoneInfo("UTC")
_STILL_OPEN = "~"  # It sorts after every time.


class Told:
    """What the topic has been told of one segment."""

    def __init__(self) -> None:
        self._opened: dict[str, Alert] = {}
        self._closed: dict[str, Alert] = {}
        self.latest = ""
        """The time of its newest alert."""

    def note(self, alert: Alert) -> None:
        """Take an alert as being on the topic."""
        (self._opened if alert.state == "opened" else self._closed).setdefault(alert.id, alert)
        self.latest = max(self.latest, alert.at)

    def has(self, alert: Alert) -> bool:
        return alert.id in self._closed or (alert.state == "opened" and alert.id in self._opened)

    def retold(self, monitor: DriftMonitor) -> list[Alert]:
        """Give a monitor's outbox under the ids by which the topic knows its incidents."""
        if not (outbox := monitor.outbox):
            return []
        ids = self._ids(monitor.incidents)
        return [replace(alert, id=ids.get(alert.id, alert.id)) for alert in outbox]

    def endings(self, monitor: DriftMonitor, clock_us: int) -> list[Alert]:
        """Close what is open on the topic, and was not found again when its period was tested."""
        if not (unclosed := self._opened.keys() - self._closed.keys()):
            return []
        incidents = monitor.incidents
        unclosed -= {*(each.opened.id for each in incidents), *self._ids(incidents).values()}
        summary = "{} is no longer followed, since the history behind it was lost."
        return [
            replace(alert, state="closed", summary=summary.format(alert.rule))
            for alert in map(self._opened.__getitem__, sorted(unclosed))
            if to_us(datetime.fromisoformat(alert.at), _UTC) + GRACE_US <= clock_us
        ]

    def _ids(self, incidents: list[Incident]) -> dict[str, str]:
        """Match incidents that were found anew, from less history, to those already told."""
        known = {each.opened.id for each in incidents}
        forgotten = [alert for name, alert in self._opened.items() if name not in known]
        return {
            new.opened.id: old.id
            for old in forgotten
            for new in incidents
            if new.opened.id not in self._opened
            and set(old.rule.items) == set(new.opened.rule.items)
            and max(old.at, new.opened.at) < min(_end(self._closed.get(old.id)), _end(new.closed))
        }


def read_told(broker: Broker, settings: Settings) -> defaultdict[str, Told]:
    """Read what the topic still holds of each segment. Other writers' records are passed over."""
    told: defaultdict[str, Told] = defaultdict(Told)
    for _, value, _ in broker.scan(settings.topic("drift")):
        with suppress(msgspec.DecodeError):
            alert = msgspec.json.decode(value or b"", type=Alert)
            told[alert.segment].note(alert)
    return told


def alert_record(alert: Alert) -> Record:
    """Give an alert as the topic has it."""
    return Record(alert.id.encode(), msgspec.json.encode(alert.as_dict()))


def _end(closing: Alert | None) -> str:
    return closing.at if closing else _STILL_OPEN
