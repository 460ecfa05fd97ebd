"""How a loop is doing, as its health checks, metrics and log tell it."""

import ctypes
import logging
import time

log = logging.getLogger(__name__)

# Far longer than any call waits for a server.
PATIENCE_S = 120.0
# A step with nothing to do may not ask every server, so one success does not end an outage.
_SETTLE_S = 5.0
_REMIND_EVERY_S = 60.0


class Pulse(ctypes.Structure):
    """One loop writes this, and others read it. As a C structure, it can be in shared memory."""

    _fields_ = (
        ("steps", ctypes.c_int64),
        ("errors", ctypes.c_int64),
        ("busy_s", ctypes.c_double),
        ("alive_s", ctypes.c_double),
        ("ready", ctypes.c_bool),
    )

    @property
    def hung(self) -> bool:
        """Whether the loop has begun, and then given no sign of life for too long."""
        return bool(self.alive_s and time.monotonic() - self.alive_s > PATIENCE_S)


class Outage:
    """Tells the log when a loop loses a server, each minute after that, and when it is back."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._began_s: float | None = None
        self._answered_s: float | None = None
        self._told_s = 0.0

    @property
    def over(self) -> bool:
        return self._began_s is None

    def failed(self, error: Exception, now_s: float) -> None:
        """Note a step that did not reach a server."""
        self._answered_s = None
        if self._began_s is None:
            self._began_s = self._told_s = now_s
            log.warning("The %s is waiting for a server: %s", self._role, error)
        elif now_s - self._told_s >= _REMIND_EVERY_S:
            self._told_s, length_s = now_s, now_s - self._began_s
            log.warning("The %s has waited %d s for a server: %s", self._role, length_s, error)

    def answered(self, now_s: float) -> None:
        """Note a step that met no error."""
        if self._began_s is None:
            return
        if self._answered_s is None:
            self._answered_s = now_s
        if now_s - self._answered_s >= _SETTLE_S:
            length_s, self._began_s = self._answered_s - self._began_s, None
            log.info("The %s is running again, after %d s.", self._role, length_s)
