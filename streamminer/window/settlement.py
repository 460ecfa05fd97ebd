"""What retries, replacements, voids and lines come to, whatever order they were read in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamminer.kernels import Int64s, Mask
from streamminer.messages import LINE, SALE, VOID
from streamminer.times import HOUR_US
from streamminer.window.rows import Rows

# Quantities are decimal fractions, so those that cancel out may leave this much behind.
_NOTHING = 1e-9


class Settlement(NamedTuple):
    """For each message, its receipt and whether it counts."""

    receipts: Int64s
    """A number that the messages of one receipt share; -1 for a void."""
    standing: Mask
    """A sale that is neither replaced nor voided, or one line for each item that was bought."""


def settle(table: Rows, rows: Int64s, chains: Int64s) -> Settlement:
    """Settle some messages, where those of one store and id have the same ``chains`` number."""
    kind, untimed, ts_us = table["kind"][rows], table["untimed"][rows], table["ts_us"][rows]
    detail = table["detail"][rows]
    sending = np.empty(len(rows), np.int64)
    sending[np.lexsort((table["stored_ns"][rows], table["sent_ms"][rows]))] = np.arange(len(rows))

    sales, lines, voids = (np.flatnonzero(kind == each) for each in (SALE, LINE, VOID))
    receipts = np.full(len(rows), -1)
    identity = np.where(untimed, detail, ts_us)
    receipts[sales] = _number(chains[sales], untimed[sales], identity[sales])
    receipts[lines] = len(sales) + _number_hours(chains[lines], ts_us[lines])

    standing = np.zeros(len(rows), np.bool_)
    standing[sales[_last(receipts[sales], sending[sales])]] = True
    lines = lines[_last(_number(receipts[lines], detail[lines]), sending[lines])]
    items = _number(receipts[lines], table["item"][rows[lines]])
    bought = np.bincount(items, table["quantity"][rows[lines]]) > _NOTHING
    standing[lines[_last(items, sending[lines]) & bought[items]]] = True

    if len(voids):
        # A receipt goes by its first message, so that a retry does not draw a void to itself.
        times, turns = (
            np.where(kind == VOID, each, lowest(receipts, each)) for each in (ts_us, sending)
        )
        by_time = _preceding(chains, times, turns, receipts)
        by_sending = _preceding(chains, turns, turns, receipts)
        standing &= ~np.isin(receipts, np.where(untimed, by_sending, by_time)[voids])
    return Settlement(receipts, standing)


def _starts(*sorted_keys: NDArray[Any]) -> Mask:
    starts = np.ones(len(sorted_keys[0]), np.bool_)
    starts[1:] = np.any([key[1:] != key[:-1] for key in sorted_keys], axis=0)
    return starts


def _number(*keys: NDArray[Any]) -> Int64s:
    """Number the distinct combinations of some keys."""
    order = np.lexsort(keys[::-1])
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(_starts(*(key[order] for key in keys))) - 1
    return numbers


def _number_hours(chains: Int64s, ts_us: Int64s) -> Int64s:
    """Number runs of lines that lie within an hour of their first."""
    order = np.lexsort((ts_us, chains))
    ts_us, starts = ts_us[order], _starts(chains[order])
    starts[1:] |= np.diff(ts_us) > HOUR_US
    while (beyond := ts_us > ts_us[starts][np.cumsum(starts) - 1] + HOUR_US).any():
        starts |= beyond & _starts(beyond)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(starts) - 1
    return numbers


def lowest(groups: Int64s, values: Int64s) -> Int64s:
    """Give each row the lowest value of its group."""
    lows = np.full(groups.max(initial=0) + 2, np.iinfo(np.int64).max)
    np.minimum.at(lows, groups, values)
    return lows[groups]


def _last(groups: Int64s, sending: Int64s) -> Mask:
    """Mark the row of each group that was sent last."""
    return np.equal(-sending, lowest(groups, -sending))


def _preceding(chains: Int64s, moments: Int64s, sending: Int64s, receipts: Int64s) -> Int64s:
    """Give each row the latest receipt of its chain at or before its moment, or -1."""
    order = np.lexsort((sending, receipts < 0, moments, chains))
    known = (receipts[order] >= 0) | _starts(chains[order])
    latest = np.maximum.accumulate(np.where(known, np.arange(len(order)), 0))
    preceding = np.empty(len(order), np.int64)
    preceding[order] = receipts[order[latest]]
    return preceding
