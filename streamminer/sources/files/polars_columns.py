"""A Polars series as its distinct values, and the place of each row's among them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamminer.errors import InputError
from streamminer.kernels import Int32s, in_parallel
from streamminer.numbering import number_keys
from streamminer.sources.files.tables import BLANK, Column, trimmed


def known(series: pl.Series) -> pl.Series:
    """Take NaN as a missing value."""
    return series.fill_nan(None) if series.dtype.is_float() else series


def as_columns(series: list[pl.Series], rough: list[bool]) -> list[Column]:
    """Number several series at once."""
    return in_parallel(lambda at: as_column(series[at], rough=rough[at]), range(len(series)))


def as_column(series: pl.Series, *, rough: bool = False) -> Column:
    """Number a series by its values: exactly and with text trimmed, unless ``rough``."""
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise InputError(f"{series.name} holds {series.dtype}, where text or numbers would work")
    series = known(series)
    # Numbering hashes takes a third of the time of a cast to a categorical.
    codes, distinct = _numbered(series, series.hash().to_numpy().view(np.int64))
    if not (rough or _stands_for(distinct, codes, series)):  # Two values share a hash.
        codes, distinct = _numbered(series, series.rank("dense").fill_null(0).to_numpy())
    is_text = not (series.dtype.is_numeric() or series.dtype.is_temporal())
    if is_text and not rough and not _is_trimmed(distinct.cast(pl.String)):
        return trimmed(series.name, codes, distinct.cast(pl.String).fill_null("").to_list())
    if distinct.has_nulls():
        null_code = distinct.is_null().arg_true()[0]
        codes = np.where(codes == null_code, np.int32(BLANK), codes - (codes > null_code))
    return Column(series.name, codes, _Values(distinct.drop_nulls()))


def _numbered(series: pl.Series, keys: NDArray[Any]) -> tuple[Int32s, pl.Series]:
    codes, first_rows = number_keys(keys)
    is_first = np.zeros(len(series), np.bool_)
    is_first[first_rows] = True
    return codes, series.filter(is_first).rechunk()  # To gather, Polars would join all its chunks.


def _stands_for(distinct: pl.Series, codes: Int32s, series: pl.Series) -> bool:
    rows = pl.LazyFrame({"cell": series, "code": codes.view(np.uint32)})
    same = pl.lit(distinct).gather(pl.col("code")).eq_missing(pl.col("cell")).all()
    return bool(rows.select(same).collect().item())


def _is_trimmed(texts: pl.Series) -> bool:
    return bool(((texts.str.strip_chars() == texts) & (texts != "")).all())


class _Values(Sequence[Any]):
    """A series as a sequence. Most ids and times are never needed as Python's objects."""

    def __init__(self, series: pl.Series) -> None:
        self._series = series

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, index: Any) -> Any:
        return self._series[int(index)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._series.to_list())
