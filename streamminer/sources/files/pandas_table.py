"""A pandas frame as a table, read through its own methods so that nothing more is imported."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from streamminer.baskets import Baskets
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.sources.files.tables import Column, head_rows, stack_marks, trimmed


class PandasTable:
    """A pandas frame."""

    first_row = 0

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.labels = frame.columns.to_list()
        self.names = list(map(str, self.labels))
        head = frame.head(head_rows(len(self.names)))
        self.head: list[list[Any]] = head.to_numpy(object, na_value="", copy=True).tolist()

    def columns(self, positions: Sequence[int], rough: Collection[int] = ()) -> list[Column]:
        return list(map(self._column, positions))

    def lists(self, position: int) -> Baskets:
        series = self._frame.iloc[:, position]
        cells = series.to_list()
        for row in np.flatnonzero(series.isna().to_numpy()).tolist():
            cells[row] = ()
        return Baskets.from_lists(cells)

    def marks(self, positions: Sequence[int]) -> tuple[Int64s, Int64s, int] | None:
        frame = self._frame if len(positions) == len(self.names) else self._frame.iloc[:, positions]
        types = set(frame.dtypes)
        if any(kind.kind not in "biuf" for kind in types):
            return None
        if len(types) > 1 or not isinstance(types.pop(), np.dtype):
            return stack_marks([_marked(series.array) for _, series in frame.items()], len(frame))
        cells = frame.to_numpy()
        marked = cells if cells.dtype == np.bool_ else cells > 0
        if marked.flags.f_contiguous:  # Go through memory in its own order.
            places, rows = np.divmod(np.flatnonzero(marked.T), max(1, len(frame)))
        else:
            rows, places = np.divmod(np.flatnonzero(marked), len(positions))
        return rows, places, len(frame)

    def empty_lines(self) -> None:
        return None

    def _column(self, position: int) -> Column:
        name, series = self.names[position], self._frame.iloc[:, position]
        try:
            codes, distinct = series.array.factorize()
        except (TypeError, NotImplementedError):
            raise InputError(f"{name} holds lists, where text or numbers would work") from None
        if series.dtype.kind == "M":  # Python's own times are dear, and mostly not needed.
            return Column(name, codes.astype(np.int32), distinct)
        values = np.asarray(distinct).tolist()
        if series.dtype.kind in "biuf":
            return Column(name, codes.astype(np.int32), values)
        return trimmed(name, codes.astype(np.int32), values)


def _marked(cells: Any) -> Any:
    if hasattr(cells, "sp_index") and not cells.fill_value > 0:
        return cells.sp_index.indices[cells.sp_values > 0]
    return np.flatnonzero(np.asarray(cells.to_numpy(np.float64, na_value=0)) > 0)
