"""What rules and itemsets have in common: measures, filters, an order, frames and files."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from streamminer.analysis import display, exports
from streamminer.analysis.columns import SIDES, Columns, as_lists, as_polars
from streamminer.analysis.filters import Sieve
from streamminer.analysis.measures import measure
from streamminer.analysis.order import by_measure
from streamminer.catalog import Catalog
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.nodes import ROOT, Nodes
from streamminer.settings import FilterSettings, parse
from streamminer.settings.filters import MEASURES

if TYPE_CHECKING:
    import polars as pl

Row = TypeVar("Row")

_PAGE = 65_536
_PREVIEW = 10


@dataclass(frozen=True, eq=False, repr=False)
class Listing(Sequence[Row]):
    """Rules or itemsets as columns. Python objects are made only for those that are looked at."""

    tree: Nodes
    nodes: NDArray[Any]
    _: KW_ONLY
    min_count: int = 1
    """The tree's nodes below this count are not frequent, and may not be exact."""
    catalog: Catalog = field(default_factory=Catalog)
    ordered: bool = False
    """Whether somebody chose this order. Otherwise it is an accident of the algorithm."""
    extra_measures: tuple[str, ...] = ()

    _ROW: ClassVar[Any]
    """The named tuple that stands for one of them."""
    _NOUN: ClassVar[str]
    _FIELDS: ClassVar[tuple[str, ...]]
    """The columns of every frame and file."""
    _SHOWN: ClassVar[tuple[str, ...]]
    """The columns of a table for a person."""

    @property
    def n_baskets(self) -> int:
        """How many baskets were mined."""
        return int(self.tree.counts[ROOT])

    @property
    def counts(self) -> Int64s:
        """How many baskets hold all the items of each."""
        return np.asarray(self.tree.counts[self._rows[:, -1]], np.int64)

    def measure(self, name: str) -> NDArray[Any]:
        """Compute a measure, such as ``"leverage"``, for each."""
        self._check(asked := parse(FilterSettings, {"measure": name}))
        return measure(asked.measure[0], self.tree, self._rows)

    def filter(self, **filters: Any) -> Self:
        """Keep those that pass some filters, such as ``where="lift>=2", top=10``.

        All take ``where``, ``with_item``, ``without_item``, ``closed``, ``maximal``, ``sort_by``,
        ``top`` and ``measure``. Rules also take ``with_antecedent``, ``with_consequent``,
        ``without_antecedent``, ``without_consequent``, ``non_redundant`` and ``fdr``.
        """
        for name, value in filters.items():
            if name.startswith("min_") and name[4:] in MEASURES:
                raise InputError(f"{name} is for mining; here, use where='{name[4:]}>={value}'")
        return self.filtered(parse(FilterSettings, filters))

    def filtered(self, filters: FilterSettings, catalog: Catalog | None = None) -> Self:
        """Like ``filter``, with settings that are already parsed."""
        self._check(filters)
        asked = (*self.extra_measures, *filters.measure, filters.sort_by)
        extras = tuple(dict.fromkeys(str(name) for name in asked if name))
        kept = replace(self, catalog=catalog or self.catalog, extra_measures=extras)
        passing = Sieve(self.tree, self.min_count, kept.catalog).passing(self._rows, filters)
        kept = kept if passing.all() else kept[passing]
        if filters.sort_by:
            kept = kept[by_measure(filters.sort_by, self.tree, kept._rows)]
        return kept.in_order()[: filters.top] if filters.top else kept

    def in_order(self) -> Self:
        """Put the most interesting first, unless an order has been chosen."""
        return self if self.ordered else self[self._default_order()]

    def columns(self, *, sides: bool = True) -> dict[str, list[Any]]:
        """Every field as Python values, named as in files, the API and the topic."""
        names = (*self._FIELDS, *self.extra_measures)
        wanted = (name for name in names if sides or name not in SIDES)
        return as_lists(self._arrays(*wanted))

    def pages(self) -> Iterator[Self]:
        """Cut into runs, at least one, that are small enough to turn into Python objects."""
        return (self[start : start + _PAGE] for start in range(0, max(1, len(self)), _PAGE))

    def column_pages(self, form: str) -> Iterator[Columns]:
        """Give all the columns for a file of some form, page by page, in order."""
        exports.check_fits(len(self), form)
        pages = self.in_order().pages()
        return ((page._in_words() if form == "xlsx" else {}) | page._arrays() for page in pages)

    def readable(self) -> dict[str, list[Any]]:
        """The main columns for a person: with the catalog's names, and rounded."""
        return {
            name: [tuple(map(self.catalog.name, side)) for side in values]
            if name in SIDES
            else display.rounded(name, values)
            for name, values in self._arrays(*self._SHOWN, *self.extra_measures).items()
        }

    def to_pandas(self, *measures: str, mlxtend: bool = False) -> Any:
        """Make a pandas frame, with further measures if named. Sides are tuples.

        With ``mlxtend``, it has that library's columns instead, and sides are frozensets.
        """
        import pandas as pd

        listing = self.filter(measure=measures)
        columns = listing._arrays()
        if mlxtend:
            columns = self._as_mlxtend() | {name: columns[name] for name in listing.extra_measures}
        kinds = {name: object if isinstance(each, list) else None for name, each in columns.items()}
        return pd.DataFrame({name: pd.Series(columns[name], dtype=kinds[name]) for name in kinds})

    def to_polars(self, *measures: str) -> "pl.DataFrame":
        """Make a Polars frame, with further measures if named. Sides are lists."""
        return as_polars(page._arrays() for page in self.filter(measure=measures).pages())

    def write(self, path: str | PathLike[str], *measures: str) -> None:
        """Write a .csv, .tsv, .jsonl, .json, .parquet or .xlsx file, as ``in_order`` has them."""
        path = Path(path).expanduser()
        form = exports.form_of(path)
        pages = self.filter(measure=measures).column_pages(form)
        with exports.creating(path, form) as stream:
            exports.write_pages(pages, form, stream)

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Row]:
        pages = (as_lists(page._arrays(*self._ROW._fields)) for page in self.pages())
        rows = chain.from_iterable(zip(*page.values(), strict=True) for page in pages)
        return map(partial(tuple.__new__, self._ROW), rows)

    def __reversed__(self) -> Iterator[Row]:
        return iter(self[::-1])

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> Self: ...
    def __getitem__(self, index: int | str | slice | NDArray[Any]) -> Row | NDArray[Any] | Self:
        if isinstance(index, str):
            if index not in self._FIELDS:
                return self.measure(index)
            column = self._arrays(index)[index]
            return np.fromiter(column, object, len(self)) if index in SIDES else column
        if isinstance(index, int | np.integer):
            return next(iter(self[np.array([index])]))
        by_position = not isinstance(index, slice) and np.asarray(index).dtype != np.bool_
        return replace(self, nodes=self.nodes[index], ordered=self.ordered or by_position)

    def __repr__(self) -> str:
        table = display.as_text(self.in_order()[:_PREVIEW].readable(), width=120) if self else ""
        return f"{table}<{self._caption()}>"

    def _repr_html_(self) -> str:
        return display.as_html(self.in_order()[:_PREVIEW].readable(), self._caption())

    def _caption(self) -> str:
        total = f"{len(self):,} {self._NOUN}{'s' * (len(self) != 1)}"
        return f"{_PREVIEW} of {total}" if len(self) > _PREVIEW else total

    @property
    def _rows(self) -> NDArray[Any]:
        """The nodes as ``analysis`` takes them: a row each, even for itemsets."""
        return self.nodes if self.nodes.ndim == 2 else self.nodes[:, None]

    def _arrays(self, *names: str) -> dict[str, Any]:
        """Compute some columns, or else all: sides as lists of tuples, and measures as arrays."""
        return {
            name: self.tree.tuples(self._rows[:, 1 if name == "consequent" else 0])
            if name in SIDES
            else measure(name, self.tree, self._rows)
            for name in dict.fromkeys(names or (*self._FIELDS, *self.extra_measures))
        }

    def _in_words(self) -> dict[str, list[str]]:
        """The columns that a spreadsheet adds for its reader."""
        return {}

    def _frozensets(self, nodes: NDArray[Any]) -> list[frozenset[Any]]:
        distinct, places = self.tree.distinct(nodes)
        sets = list(map(frozenset, self.tree.tuples(distinct)))
        return list(map(sets.__getitem__, places.tolist()))

    def _check(self, filters: FilterSettings) -> None:
        """Refuse the filters that mean nothing here."""

    @abstractmethod
    def _default_order(self) -> Int64s: ...

    @abstractmethod
    def _as_mlxtend(self) -> dict[str, Any]: ...
