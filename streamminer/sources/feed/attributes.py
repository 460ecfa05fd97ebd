"""What is known of a sale besides its items, mined as ``name=value``."""

import re

import numpy as np

from streamminer.baskets import Baskets, offsets_of
from streamminer.errors import InputError
from streamminer.kernels import Int64s
from streamminer.numbering import DROPPED, Numbered, number_values
from streamminer.settings import FeedSettings
from streamminer.sources.bins import Bins, parse_bins
from streamminer.sources.calendar import OF_TIME, label_times
from streamminer.sources.feed.expressions import Column, Reader
from streamminer.sources.feed.layout import Layout
from streamminer.sources.feed.scalars import Names, numbers, spell_flags
from streamminer.sources.feed.verdicts import Verdicts


class Attributes:
    """The ``attribute`` and ``bin`` settings. An attribute may be given as ``name=path``."""

    def __init__(self, settings: FeedSettings, layout: Layout) -> None:
        self._zone = settings.timezone
        self._bins = parse_bins(settings.bin)
        for name, bins in self._bins.items():
            if bins.quantiles:
                raise InputError(
                    f"bin {name}={bins.quantiles} asks for quantiles, which a feed cannot know in"
                    f" advance; give edges, such as {name}=10,50, or {name}={bins.quantiles}.0"
                )
        paths = {name: name for name in self._bins} | dict(map(_named, settings.attribute))
        self._readers: dict[str, Reader | None] = {
            name: None if name in OF_TIME and name in settings.attribute else layout.field(path)
            for name, path in paths.items()
        }

    def __len__(self) -> int:
        return len(self._readers)

    def add(self, baskets: Baskets, roots: Column, times_us: Int64s, verdicts: Verdicts) -> Baskets:
        """Add the attributes to each line, and each sale in which something was bought."""
        rows = np.flatnonzero(verdicts.kept & (baskets.sizes > 0))
        roots = [roots[row] for row in rows.tolist()]
        names, columns = list(baskets.items), []
        for name, read in self._readers.items():
            if not read:
                ids, labels = label_times(name, times_us[rows], self._zone)
            elif name in self._bins:
                ids, labels = _binned(self._bins[name], read(roots), rows, verdicts)
            else:
                values = Names.of(spell_flags(read(roots)))
                values.check(f"The attribute {name}, which has no bin,", verdicts, rows=rows)
                ids, labels = number_values(values.texts, blank="")
            columns.append(np.where(ids == DROPPED, 0, ids + len(names) + 1))
            names += [f"{name}={label}" for label in labels]
        # Ids are shifted up by one, so that 0 can stand for a missing value.
        ends = np.repeat(baskets.offsets[rows + 1], len(columns))
        item_ids = np.insert(baskets.item_ids + 1, ends, np.stack(columns, 1).ravel())
        sizes = baskets.sizes
        sizes[rows] += len(columns)
        return Baskets.from_ids(offsets_of(sizes), item_ids, ["", *names])


def _named(attribute: str) -> tuple[str, str]:
    match = re.fullmatch(r"\s*([\w -]+?)\s*=(?!=)\s*(.+)", attribute)
    return (match[1], match[2]) if match else (attribute, attribute)


def _binned(bins: Bins, values: Column, rows: Int64s, verdicts: Verdicts) -> Numbered:
    amounts = numbers(values, np.nan)
    given = np.array([value not in (None, "") for value in values], np.bool_)
    explanation = f"The field {bins.column} has a bin, and so must be a number."
    verdicts.reject(rows[given & np.isnan(amounts)], "invalid", explanation)
    return bins.intervals(amounts).astype(np.int32), bins.labels()
