"""What a feed's messages come to, in plain Python that shares nothing with the product.

Messages are dictionaries in the order of their sending. `ts` is in epoch seconds, and `sent`,
which stands in for it, is the record's time.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

HOUR, DAY, YEAR = 3_600, 86_400, 365 * 86_400


@dataclass
class Receipt:
    store: str | None
    first_ts: int
    """The time of its first message."""
    first_turn: int
    """That message's place in the order of sending."""
    ts: int = 0
    items: tuple = ()
    lines: list = field(default_factory=list)


def time_of(message):
    return message["ts"] if "ts" in message else message["sent"]


def receipts(messages):
    """Give the receipts that stand and hold something."""
    by_id = defaultdict(list)
    for turn, message in enumerate(messages):
        by_id[message.get("store"), message.get("id", ("none", turn))].append((turn, message))
    standing = []
    for (store, _), sent in by_id.items():
        found = [*_sales(store, sent), *_assembled(store, sent)]
        cancelled = [_target(found, turn, each) for turn, each in sent if each.get("void")]
        standing += [each for each in found if each.items and each not in cancelled]
    return sorted(standing, key=lambda receipt: receipt.first_turn)


def clock(messages):
    """Give the time of the newest purchase, whether it stands or not."""
    bought = [m for m in messages if m.get("items") or ("item" in m and m.get("quantity", 1) > 0)]
    return max(map(time_of, bought), default=0)


def time_window(messages, length_s, store=None):
    """Give the baskets of a time window, for one store or for all."""
    start = clock(messages) - length_s
    inside = [receipt for receipt in receipts(messages) if receipt.ts > start]
    return [receipt.items for receipt in inside if store in (None, receipt.store)]


def _sales(store, sent):
    found = {}
    for turn, sale in sent:
        if "items" in sale:
            items = tuple(sorted(set(sale["items"])))
            receipt = found.setdefault(sale.get("ts", items), Receipt(store, time_of(sale), turn))
            receipt.ts, receipt.items = time_of(sale), items
    return found.values()


def _assembled(store, sent):
    found = []
    lines = [(time_of(line), turn, line) for turn, line in sent if "item" in line]
    for ts, turn, line in sorted(lines):
        if not found or ts > found[-1].ts + HOUR:
            found.append(Receipt(store, ts, turn, ts))
        found[-1].lines.append((turn, line))
    for receipt in found:
        receipt.lines.sort()
        receipt.first_turn = receipt.lines[0][0]
        net = Counter()
        for line in {line.get("line", line["item"]): line for _, line in receipt.lines}.values():
            net[line["item"]] += line.get("quantity", 1)
        receipt.items = tuple(sorted(+net))
    return found


def _target(found, turn, void):
    if "ts" in void:
        before = [each for each in found if each.first_ts <= void["ts"]]
        return max(before, key=lambda each: (each.first_ts, each.first_turn), default=None)
    before = [each for each in found if each.first_turn < turn]
    return max(before, key=lambda each: each.first_turn, default=None)
