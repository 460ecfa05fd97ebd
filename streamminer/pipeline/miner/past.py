"""What a segment keeps for longer than its window: drift's state, and the model's history."""

from collections import deque
from collections.abc import Mapping
from zoneinfo import ZoneInfo

import msgspec

from streamminer.baskets import Baskets
from streamminer.drift import Dated, DriftMonitor
from streamminer.kernels import Int64s
from streamminer.pipeline.state.checkpoint import DriftState, Mark, read_mark
from streamminer.ports import ALL, BlobChanges, Shelf, Store
from streamminer.recommend import History
from streamminer.recommend.history import MAX_LINES, instructive
from streamminer.settings import DriftSettings
from streamminer.window.rows import Change, Rows

# There may be thousands of stores, and a thin one's answers fall back on the whole feed's.
_STORE_LINES = 200_000

Blobs = dict[Shelf, dict[str, bytes | None]]


class Past:
    """Has taken in every change of a segment's window up to a mark, and none after it."""

    def __init__(
        self, store: Store, segment: str, settings: DriftSettings, zone: ZoneInfo, *, models: bool
    ) -> None:
        """Take up what the store holds. Without ``models``, expired baskets are not kept."""
        self.stored_mark = read_mark(store, segment)
        """Where the last miner stood."""
        blobs = store.read_blobs(segment, "drift") | store.read_blobs(segment, "samples")
        self.monitor = DriftMonitor(segment, settings, zone, blobs)
        self._watched, self._models = bool(settings.drift_budget), models
        self._max_lines = MAX_LINES if segment == ALL else _STORE_LINES
        self._history_blobs = store.read_blobs(segment, "history")
        self._expired: deque[Baskets] = deque()
        self._expired_lines = 0

    @property
    def history(self) -> History:
        """A copy of the history as it was last stored, which costs nothing until it is read."""
        return History(self._history_blobs, self._max_lines)

    @property
    def drift_state(self) -> DriftState:
        if not self._watched:
            return DriftState()
        ready, _, open_incidents, message = self.monitor.status
        return DriftState("watching" if ready else "learning", message, open_incidents)

    def follow(self, rows: Rows, change: Change) -> None:
        """Take in a change of the window."""
        if self._watched and (len(change.entered) or len(change.voided)):
            self.monitor.follow(_dated(rows, change.entered), _dated(rows, change.voided))
        if self._models and len(change.expired):
            self._keep(instructive(rows.oldest_first(change.expired), 2 * self._max_lines))

    def changes(self) -> Blobs:
        """Take what has changed since the last call, on the shelves where anything has."""
        blobs: Blobs = {"drift": {}, "samples": {}, "history": self._history_changes()}
        written, removed = self.monitor.changes()
        for name, blob in (dict.fromkeys(removed) | written).items():
            blobs["samples" if name.startswith("sample/") else "drift"][name] = blob
        return {shelf: changes for shelf, changes in blobs.items() if changes}

    def erasure(self) -> Blobs:
        """Give the changes that leave nothing of this segment's past but its closed incidents."""
        history: dict[str, bytes | None] = dict.fromkeys(self._history_blobs)
        return {
            "mark": dict.fromkeys(("mark", "edge")),
            "model": {"model": None},
            "history": history,
        }

    def _keep(self, baskets: Baskets) -> None:
        """Put off encoding until a write: of a long backlog, only the end is wanted."""
        self._expired.append(baskets)
        self._expired_lines += len(baskets.item_ids)
        while self._expired_lines - len(self._expired[0].item_ids) > self._max_lines:
            self._expired_lines -= len(self._expired.popleft().item_ids)

    def _history_changes(self) -> dict[str, bytes | None]:
        if not self._expired:
            return {}
        history, old = self.history, self._history_blobs
        while self._expired:
            history.add(self._expired.popleft())
        self._history_blobs, self._expired_lines = history.blobs, 0
        return {name: self._history_blobs.get(name) for name in old.keys() ^ self._history_blobs}


def with_mark(blobs: Blobs, mark: Mark, beside: Mapping[str, bytes]) -> BlobChanges:
    """Add to some changes the mark that they bring a segment to, and what belongs beside it."""
    return blobs | {"mark": {"mark": msgspec.msgpack.encode(mark), **beside}}


def _dated(rows: Rows, numbers: Int64s) -> Dated:
    return Dated(rows.baskets(numbers), rows["ts_us"][numbers])
