"""Drift as the commands show it: whole records in JSON, flat cells in tables, or sentences."""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec

from streamminer.cli.output import Columns, Output, printable
from streamminer.drift import Finding
from streamminer.ports import ALL
from streamminer.ports import Record as Published
from streamminer.sources.files.receipts import plural
from streamminer.sources.items import ItemRules

log = logging.getLogger(__name__)

Record = dict[str, Any]

_NAMED = 10


class Incidents:
    """Follows the drift topic, as any consumer would."""

    def __init__(self) -> None:
        self._latest: dict[str, Record] = {}
        self._opened: list[Record] = []

    def hear(self, role: str, records: Iterable[Published]) -> list[Record]:
        """Take what is published to some topic, and give the alerts among it."""
        if role != "drift":  # Records are encoded only as they are drawn.
            return []
        alerts = [msgspec.json.decode(each.value or b"") for each in records]
        self._opened += (each for each in alerts if each["state"] == "opened")
        self._latest.update((each["id"], each) for each in alerts)
        return alerts

    @property
    def open(self) -> list[Record]:
        return [each for each in self._latest.values() if each["state"] == "opened"]

    def note(self, status: str) -> None:
        """Sum up, beside another result."""
        log.info("%s %s.", status, _tally(self._latest.values()))
        for each in self._opened[-_NAMED:]:
            where = "" if each["segment"] == ALL else f"{each['segment']}: "
            log.info("  %s  %s", _when(each), printable(where + each["summary"]))
        if len(self._opened) > _NAMED:
            log.info("Those are the last %d; --format jsonl gives them all.", _NAMED)


def show_incidents(incidents: Sequence[Record], out: Output, items: ItemRules) -> None:
    """Give a pipeline's incidents."""
    if out.form != "table":
        out.write([_columns(incidents, out, "id", "state", "segment", "period", "at")])
    elif incidents:
        columns = {
            "found": [_when(each) for each in incidents],
            "closed": [
                f"{each['closed']['at']:.10}" if each["closed"] else "" for each in incidents
            ],
        }
        out.write([columns | _sentences(incidents, items)])
    log.info("%s.", _tally(incidents))


def show_findings(findings: Sequence[Finding], out: Output, items: ItemRules) -> None:
    """Give what a comparison has found."""
    records = msgspec.to_builtins(findings)
    if out.form != "table":
        out.write([_columns(records, out)])
    elif records:
        p_values = [f"{each.p_value:.1g}" for each in findings]
        out.write([_sentences(records, items) | {"p_value": p_values}])
    log.info("Found %s beyond chance.", plural(len(records), "change"))


def _tally(incidents: Collection[Record]) -> str:
    still_open = sum(each["state"] == "opened" for each in incidents)
    return f"{plural(len(incidents), 'incident')}, {still_open:,} open"


def _when(incident: Record) -> str:
    return f"{incident['at']:.10} {incident['at'][11:16]} UTC"


def _sentences(records: Sequence[Record], items: ItemRules) -> dict[str, list[str]]:
    columns = {"change": [each["summary"] for each in records]}
    if items.catalog.names:
        sides = ((*each["antecedent"], *each["consequent"]) for each in records)
        columns["names"] = [", ".join(map(items.catalog.name, each)) for each in sides]
    return columns | {"related": [str(len(each["related"])) for each in records]}


def _columns(records: Sequence[Record], out: Output, *first: str) -> Columns:
    if out.form in ("jsonl", "json"):
        names = records[0] if records else ["summary"]  # Even an empty page needs a column.
        return {name: [each[name] for each in records] for name in names}
    columns = {name: [each[name] for each in records] for name in (*first, "kind")}
    for side in ("antecedent", "consequent"):
        columns[side] = [tuple(each[side]) for each in records]
    for level in ("before", "after"):
        for name in ("count", "antecedent_count", "confidence"):
            columns[f"{level}_{name}"] = [each[level][name] for each in records]
    columns |= {name: [each[name] for each in records] for name in ("p_value", "summary")}
    columns["related"] = [len(each["related"]) for each in records]
    if first:
        columns["closed_at"] = [each["closed"] and each["closed"]["at"] for each in records]
    return columns
