"""Which messages of a batch have dropped out, and why."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from streamminer.kernels import Mask
from streamminer.messages import Rejection
from streamminer.ports import Batch

Reason = Literal["unreadable", "invalid", "too_large", "bad_time", "clock_ahead", "clock_behind"]


class Verdicts:
    """A message keeps its row in every column to the end, and its first verdict stands."""

    def __init__(self, batch: Batch) -> None:
        self.kept: Mask = np.ones(len(batch.values), np.bool_)
        self._batch = batch
        self._rejected: dict[int, tuple[Reason, str]] = {}

    def skip(self, rows: Any) -> None:
        """Leave out messages that rightly do not count."""
        self.kept[rows] = False

    def reject(self, rows: Iterable[int] | Mask, reason: Reason, explanation: str) -> None:
        """Reject the messages at some positions, or under a mask."""
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows & self.kept)
        for row in rows:
            if self.kept[row]:
                self.kept[row] = False
                self._rejected[int(row)] = reason, explanation

    def dropped(self) -> Iterable[int]:
        """Give the positions of the messages that were skipped or rejected."""
        return np.flatnonzero(~self.kept).tolist()

    def rejections(self) -> list[Rejection]:
        """List the rejected messages, in offset order."""
        return [
            Rejection(self._batch.partition, int(self._batch.offsets[row]), *verdict)
            for row, verdict in sorted(self._rejected.items())
        ]
