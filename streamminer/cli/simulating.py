"""Writing or sending a simulated feed, with its truth."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamminer.analysis.exports import check_fits, creating
from streamminer.cli.output import Columns, Output
from streamminer.cli.progress import progress
from streamminer.sources.files import Receipts
from streamminer.sources.message_files import sales_columns

log = logging.getLogger(__name__)

_PAGE = 20_000


def write_receipts(receipts: Receipts, out: Output) -> None:
    """Write input messages as JSON, and otherwise a table with a row for each item."""
    check_fits(len(receipts.baskets.item_ids), out.form)
    out.write(_pages(receipts, as_messages=out.form in ("jsonl", "json")))


def write_truth(truth: dict[str, Any], path: Path | None) -> None:
    """Say what was planted, and write it out in full if there is a place for it."""
    for change in truth["changes"]:
        sides = (", ".join(change[side]) for side in ("antecedent", "consequent") if change[side])
        rule, where = " ⇒ ".join(sides), f" in {change['store']}" if change["store"] else ""
        level = f"{100 * change['confidence']:g}%"
        log.info("Planted on %.10s%s: %s goes to %s.", change["start"], where, rule, level)
    if path:
        with creating(path, "json") as stream:
            stream.write(f"{json.dumps(truth, indent=2)}\n".encode())
        log.info("The truth is in %s.", path)


def _pages(receipts: Receipts, *, as_messages: bool) -> Iterator[Columns]:
    total = len(receipts.baskets)
    with progress("Writing", total) as report:
        for start in range(0, max(1, total), _PAGE):
            rows = range(start, min(total, start + _PAGE))
            sales = sales_columns(receipts, rows, "store", numbered=True)
            yield sales if as_messages else _item_rows(sales)
            report(rows.stop)


def _item_rows(sales: Columns) -> Columns:
    sizes = list(map(len, sales["items"]))
    names = {"id": "receipt", "ts": "time", "store": "store"}
    columns = {names[key]: np.array(sales[key], object).repeat(sizes).tolist() for key in names}
    return columns | {"item": [item for items in sales["items"] for item in items]}
