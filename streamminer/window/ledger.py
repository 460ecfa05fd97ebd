"""The window of a feed: messages go in, and each receipt is in it at most once."""

from collections import Counter

import numpy as np

from streamminer.baskets import Baskets, offsets_of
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

    def __init__(self, position: str) -> None:
        # A line has a hash of its item, and the number of rows from it to its receipt's.
        self.rows = Rows(position, **_KEPT, **chains.COLUMNS, item=np.int64, to_receipt=np.int32)
        self.outcomes: Counter[str] = Counter()
        """What became of each message when it was added."""
        self._chains = chains.Chains(self.rows)

    def add(self, messages: Messages, counted: Baskets, needed_until: Int64s) -> None:
        """Add messages, whose items count as ``counted`` has them, and settle their receipts."""
        table, first = self.rows, len(self.rows)
        columns = {name: messages[name] for name in _KEPT}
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
        table.validate(new[standing])
        self._tally(messages, counted, table.positions[new] <= table.edge, repeated)

    def forget(self, margin: int, spare_rows: int) -> bool:
        """Free what has long left the window. See ``Rows.forget``."""
        if freed := self.rows.forget(margin, spare_rows):
            self._chains.rebuild(len(self.rows))
        return freed

    def _apply(self, rows: Int64s, settlement: Settlement) -> None:
        table = self.rows
        kind = table["kind"][rows]
        standing = settlement.standing & (table.baskets(rows).sizes > 0)
        table.invalidate(rows[(kind == SALE) & ~standing])
        table.validate(rows[(kind == SALE) & standing])
        if (lines := kind == LINE).any():
            table.invalidate(np.unique(rows[lines] + table["to_receipt"][rows[lines]]))
            self._assemble(rows, settlement, np.flatnonzero(lines & standing))

    def _assemble(self, rows: Int64s, settlement: Settlement, lines: Int64s) -> None:
        """Add a row for each receipt that has lines standing, in place of its earlier one."""
        table = self.rows
        lines = lines[np.argsort(settlement.receipts[lines], kind="stable")]
        _, starts, sizes = np.unique(
            settlement.receipts[lines], return_index=True, return_counts=True
        )
        if not len(starts):
            return
        items = table.baskets(rows[lines])  # One each, but two may count as the same.
        same_ids = np.arange(len(items.items), dtype=np.int32)
        baskets = Baskets(offsets_of(sizes), items.item_ids, items.items).relabel(
            same_ids, items.items
        )
        columns = {
            "ts_us": settlement.first_us[lines[starts]],
            "stored_ns": np.maximum.reduceat(table["stored_ns"][rows[lines]], starts),
            "segment": table["segment"][rows[lines[starts]]],
        }
        assembled = table.append(baskets, columns[table.position], **columns)
        table["to_receipt"][rows[lines]] = np.repeat(assembled, sizes) - rows[lines]
        table.validate(assembled)

    def _tally(self, messages: Messages, counted: Baskets, late: Mask, repeated: Mask) -> None:
        kind = messages["kind"]
        tests = {
            "void": kind == VOID,
            "late": late,
            "line": kind == LINE,
            "repeat": repeated,
            "empty": counted.sizes == 0,
            "basket": True,
        }
        left = np.ones(len(kind), np.bool_)
        for outcome, test in tests.items():
            self.outcomes[outcome] += int(np.count_nonzero(left & test))
            left &= np.logical_not(test)


def _first_item_hashes(baskets: Baskets) -> Int64s:
    hashes = np.fromiter(map(hash, baskets.items), np.int64, len(baskets.items))
    return np.where(baskets.sizes, np.append(hashes[baskets.item_ids], 0)[baskets.offsets[:-1]], 0)


def _repeats(rows: Int64s, settlement: Settlement, first: int) -> Int64s:
    """Give the new rows whose receipt has an earlier row."""
    return rows[(rows >= first) & (rows > lowest(settlement.receipts, rows))]
