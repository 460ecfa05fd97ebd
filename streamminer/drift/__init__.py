"""Changes in rules that are real, each with its cause."""

from streamminer.drift.blobs import Changes
from streamminer.drift.causes import compare
from streamminer.drift.findings import Finding
from streamminer.drift.incidents import Alert, Incident, stored_incidents
from streamminer.drift.monitor import Dated, DriftMonitor, Status, stored_status
from streamminer.drift.trends import Point, Trends

__all__ = [
    "Alert",
    "Changes",
    "Dated",
    "DriftMonitor",
    "Finding",
    "Incident",
    "Point",
    "Status",
    "Trends",
    "compare",
    "stored_incidents",
    "stored_status",
]
