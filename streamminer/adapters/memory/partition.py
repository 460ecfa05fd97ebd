"""One partition of an in-process topic."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from streamminer.errors import StateError
from streamminer.ports import Batch, Record


class Partition:
    """Records as columns, since an object for each would weigh as much as a receipt."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.first = 0
        self.end = 0
        self._offsets = array("q")
        self._times_ms = array("q")
        self._keys: list[bytes | None] = []
        self._values: list[bytes | None] = []
        self._headers: list[Sequence[tuple[str, bytes]]] = []
        self._latest: dict[bytes | None, int] | None = None

    def compact(self) -> None:
        """From now on, show only the last record of each key."""
        self._latest = dict(zip(self._keys, self._offsets, strict=True))

    def append(self, record: Record, time_ms: int) -> None:
        """Add a record, which on a compacted topic hides the last one with its key."""
        key, value, headers = record
        if self._latest is not None:
            if key is None:
                raise StateError("a compacted topic takes no record without a key")
            # Hidden records go once they are the majority, at a constant cost for each append.
            if len(self._keys) > 2 * len(self._latest):
                self._keep(self._rows(0, len(self._keys)))
            self._latest[key] = self.end
        self._offsets.append(self.end)
        self._times_ms.append(time_ms)
        self._keys.append(key)
        self._values.append(value)
        self._headers.append(tuple(headers))
        self.end += 1

    def read(self, start: int, limit: int) -> Batch:
        """Read at most ``limit`` records from an offset on."""
        low = bisect_left(self._offsets, start)
        high = min(low + limit, len(self._offsets))
        end = self._offsets[high] if high < len(self._offsets) else self.end
        rows = self._rows(low, high)
        offsets = [self._offsets[row] for row in rows]
        times_ms = [self._times_ms[row] for row in rows]
        values = [self._values[row] for row in rows]
        return Batch(self.number, start, end, self.end, offsets, times_ms, values)

    def records(self) -> Iterator[Record]:
        """Give the records that are here now, whatever is appended later."""
        rows = self._rows(0, len(self._keys))
        keys, values, headers = self._keys, self._values, self._headers
        return (Record(keys[row], values[row], headers[row]) for row in rows)

    def value_at(self, offset: int) -> bytes | None:
        """Read one value, if its record is still here."""
        row = bisect_left(self._offsets, offset)
        found = row < len(self._offsets) and self._offsets[row] == offset
        return self._values[row] if found and self._rows(row, row + 1) else None

    def offset_at(self, time_ms: int) -> int:
        """Find the first record at or after a time, or else the end."""
        rows = self._rows(0, len(self._keys))
        return next((self._offsets[r] for r in rows if self._times_ms[r] >= time_ms), self.end)

    def delete_before(self, offset: int) -> None:
        """Drop the records below an offset."""
        self.first = max(self.first, min(offset, self.end))
        self._keep(self._rows(bisect_left(self._offsets, offset), len(self._keys)))

    def delete_from(self, offset: int) -> None:
        """Drop the records from an offset on."""
        self.end = max(self.first, min(offset, self.end))
        self._keep(self._rows(0, bisect_left(self._offsets, offset)))

    def _rows(self, low: int, high: int) -> Sequence[int]:
        latest, keys, offsets = self._latest, self._keys, self._offsets
        if latest is None:
            return range(low, high)
        return [row for row in range(low, high) if latest[keys[row]] == offsets[row]]

    def _keep(self, rows: Sequence[int]) -> None:
        # New columns, because a scan may still be reading the old ones.
        self._offsets = array("q", map(self._offsets.__getitem__, rows))
        self._times_ms = array("q", map(self._times_ms.__getitem__, rows))
        self._keys = [self._keys[row] for row in rows]
        self._values = [self._values[row] for row in rows]
        self._headers = [self._headers[row] for row in rows]
