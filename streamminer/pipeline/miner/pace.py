"""When a miner reads, refreshes and trims."""

from streamminer.times import SECOND_US

# Only a refresh writes the heartbeat, and the marks that let the logs be trimmed.
_LONGEST_INTERVAL_US = 30 * SECOND_US
# Hundreds of stores take seconds to refresh. A backlog then gets this many times as long.
_READING_SHARE = 2
_CATCHING_UP_NAP_US = 50_000
# A read costs much the same however little it brings, so a miner that is up to date waits.
_LONGEST_REST_US = SECOND_US
# The logs are trimmed this many times while ``max_lead`` messages are read.
_TRIMS_A_LEAD = 4
# Ingest may have stopped because the store is full, and then only trimming lets it go on.
_STALLED_US = 2 * SECOND_US


class Schedule:
    """A refresh every so often, or less often while there is a backlog to read."""

    def __init__(self, every_us: int) -> None:
        self._every_us = min(every_us, _LONGEST_INTERVAL_US)
        self._due_us = self._took_us = self._rest_until_us = 0

    def is_due(self, now_us: int, *, backlog: bool) -> bool:
        return now_us >= self._due_us + (_READING_SHARE * self._took_us if backlog else 0)

    def note_refresh(self, started_us: int, ended_us: int) -> None:
        self._due_us, self._took_us = started_us + self._every_us, ended_us - started_us

    def note_drained(self, now_us: int) -> None:
        """Rest until the next refresh. Overdue, a miner is waiting for ingest."""
        left_us = self._due_us - now_us if now_us < self._due_us else _CATCHING_UP_NAP_US
        self._rest_until_us = now_us + min(left_us, _LONGEST_REST_US)

    def rest_s(self, now_us: int) -> float:
        """How much of that rest is left."""
        left_us = self._rest_until_us - now_us
        return left_us / SECOND_US if 0 < left_us <= _LONGEST_REST_US else 0  # Clocks get set back.


class Odometer:
    """How far a miner has come, as sums of the logs' offsets, and when it last moved."""

    def __init__(self, max_lead: int) -> None:
        self._max_lead = max_lead
        self._read = self._entered = self._trimmed_at = 0
        self._read_us = 0
        self.entered_us = 0
        """When the window last took a message."""

    @property
    def has_read_much(self) -> bool:
        """Whether the logs should be trimmed, however little time has passed."""
        return _TRIMS_A_LEAD * (self._read - self._trimmed_at) >= self._max_lead

    def is_stalled(self, now_us: int) -> bool:
        """Whether something was read since the last trim, and nothing lately."""
        return self._read != self._trimmed_at and now_us - self._read_us >= _STALLED_US

    def note_read(self, read: int, entered: int, now_us: int) -> None:
        """Note how much has been read, and how many messages the window has taken."""
        if read != self._read:
            self._read, self._read_us = read, now_us
            self._trimmed_at = min(read, self._trimmed_at)  # The logs may have begun again.
        if entered != self._entered:
            self._entered, self.entered_us = entered, now_us

    def note_trim(self) -> None:
        self._trimmed_at = self._read
