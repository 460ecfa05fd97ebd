"""The service's log on standard error, as text or as one JSON object a line."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime

from streamminer.pipeline.service import ROLE
from streamminer.settings import Settings

log = logging.getLogger(__name__)


class _JsonLines(logging.Formatter):
    def __init__(self, role: str, pipeline: str) -> None:
        super().__init__()
        self._role, self._pipeline = role, pipeline

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": ROLE.get(self._role).lower(),
            "pipeline": self._pipeline,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def start_service_log(settings: Settings, role: str) -> None:
    """Send everything to the log: libraries' records, warnings, and errors that nothing caught."""
    handler = logging.StreamHandler()
    if settings.log_format == "json":
        handler.setFormatter(_JsonLines(role, settings.name))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    logging.getLogger("streamminer").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log_crash(error)
    threading.excepthook = lambda caught: log_crash(caught.exc_value)


def log_crash(error: BaseException | None) -> None:
    """Log an error that nothing foresaw, with its traceback."""
    if not isinstance(error, SystemExit):  # By which a stop cuts a fit short.
        log.critical("An unforeseen error.", exc_info=error)
