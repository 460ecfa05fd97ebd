"""The window of a feed: messages go in, and each receipt is in it at most once."""

from collections import Counter
from typing import Literal

import numpy as np

from streamminer.baskets import Baskets
from streamminer.kernels import Int64s, Mask
from streamminer.messages import FIELDS, LINE, SALE, VOID, Messages
from streamminer.window import chains
from streamminer.window.rows import Rows
from streamminer.window.settlement import Settlement, lowest, settle

_KEPT = {name: FIELDS[name] for name in FIELDS.names or () if name not in ("partition", "offset")}


class Ledger:
    """Keeps a row for each message, and one for each receipt that is put together from lines.

    Only rows that stand for a basket are valid. A void, a line and a replaced sale stay as
    markers, so that later messages can be settled with them.
    """

    def __init__(self, order: Literal["ts_us", "stored_ns"]) -> None:
        """A receipt's position is its time, or else the place where it was first stored."""
        self._timed = order == "ts_us"
        position = "ts_us" if self._timed else "place"
        # A line has a hash of its item, and the number of rows from it to its receipt's.
        self.rows = Rows(position, **_KEPT, **chains.COLUMNS, item=np.int64, to_receipt=np.int32)
        self.outcomes: Counter[str] = Counter()
        """What became of each message when it was added."""
        self._chains = chains.Chains(self.rows)

    def add(self, messages: Messages, counted: Baskets, needed_until: Int64s) -> None:
        """Add messages, whose items count as ``counted`` has them, and settle their receipts."""
        table, first = self.rows, len(self.rows)
        columns = {name: messages[name] for name in _KEPT} | {"place": messages["stored_ns"]}
        if (lines := messages["kind"] == LINE).any():
            columns["item"] = _first_item_hashes(messages.baskets) * lines
        new = table.append(table.vocabulary.encode(counted), needed_until, **columns)

        standing = (messages["kind"] == SALE) & (counted.sizes > 0)
        repeated = np.zeros(len(new), np.bool_)
        rows, chain_numbers = self._chains.link(first)
        if len(rows):
            settlement = settle(table, rows, chain_numbers)
            standing[rows[rows >= first] - first] = False
            repeated[_repeats(rows, settlement, first) - first] = True
            self._apply(rows, settlement)
        self._let_in(new[standing])
        late = table.positions[new] <= table.edge
        self.outcomes.update(_tally(messages, counted, late, repeated))

    def forget(self, margin: int, spare_rows: int) -> bool:
        """Free what has long left the window. See ``Rows.forget``."""
        if freed := self.rows.forget(margin, spare_rows):
            self._chains.rebuild(len(self.rows))
        return freed

    def _let_in(self, new: Int64s) -> None:
        self.rows.validate(new)
        if not self._timed:  # These were stored in time: another partition was only read sooner.
            self.rows.pass_through(new)

    def _apply(self, rows: Int64s, settlement: Settlement) -> None:
        table = self.rows
        kind = table["kind"][rows]
        standing = settlement.standing & (table.baskets(rows).sizes > 0)
        first = lowest(settlement.receipts, table.positions[rows])
        sales = kind == SALE
        if not self._timed:  # A retry takes its sale's place, so that it pushes nothing out.
            moved = sales & (first < table.positions[rows])
            table.invalidate(rows[moved])
            table.positions[rows[moved]] = first[moved]
        table.invalidate(rows[sales & ~standing])
        table.validate(rows[sales & standing])
        if (lines := kind == LINE).any():
            table.invalidate(np.unique(rows[lines] + table["to_receipt"][rows[lines]]))
            bought = np.flatnonzero(lines & standing)
            bought = bought[np.argsort(settlement.receipts[bought], kind="stable")]
            if len(bought):
                self._assemble(rows[bought], settlement.receipts[bought], first[bought])

    def _assemble(self, lines: Int64s, receipts: Int64s, positions: Int64s) -> None:
        """Add a row for each receipt of some lines, which are in order of receipt."""
        table = self.rows
        _, starts, counts = np.unique(receipts, return_index=True, return_counts=True)
        items = table.baskets(lines)  # They may share attributes, or count as the same item.
        same_ids = np.arange(len(items.items), dtype=np.int32)
        joined = Baskets(items.offsets[np.append(starts, len(lines))], items.item_ids, items.items)
        columns = {name: table[name][lines[starts]] for name in ("ts_us", "segment")}
        columns[table.position] = positions[starts]
        assembled = table.append(
            joined.relabel(same_ids, items.items), positions[starts], **columns
        )
        table["to_receipt"][lines] = np.repeat(assembled, counts) - lines
        self._let_in(assembled)


def _tally(messages: Messages, counted: Baskets, late: Mask, repeated: Mask) -> dict[str, int]:
    """Count each message under the first outcome that fits it."""
    tests = {
        "void": messages["kind"] == VOID,
        "late": late,
        "line": messages["kind"] == LINE,
        "repeat": repeated,
        "empty": counted.sizes == 0,
        "basket": np.ones(len(messages), np.bool_),
    }
    counts = np.bincount(np.argmax(list(tests.values()), axis=0), minlength=len(tests))
    return dict(zip(tests, counts.tolist(), strict=True))


def _first_item_hashes(baskets: Baskets) -> Int64s:
    hashes = np.fromiter(map(hash, baskets.items), np.int64, len(baskets.items))
    return np.where(baskets.sizes, np.append(hashes[baskets.item_ids], 0)[baskets.offsets[:-1]], 0)


def _repeats(rows: Int64s, settlement: Settlement, first: int) -> Int64s:
    """Give the new rows whose receipt has an earlier row."""
    return rows[(rows >= first) & (rows > lowest(settlement.receipts, rows))]
