"""Mapped and dirty feeds beside a plain one, and the cost of drift, from Kafka to rules."""

import json

import msgspec
import numpy as np

from benchmarks import service
from benchmarks.rows import Row

_ORDER = b'{"type":"sale","order":{"no":"r-%d","at":"%bZ","shop":{"code":"%b"},"lines":%b}}'
_MAPPING = {
    "when": "type == 'sale'",
    "id": "order.no",
    "time": "order.at",
    "store": "order.shop.code",
    "items": "order.lines",
    "item": "sku",
    "quantity": "units",
}
_VOID = b'{"id":"r-%d","ts":"%bZ","store":"%b","void":true}'
_FAULT_SHARE = 0.02
_DELAY = 5_000  # in sales
_ROUNDS = 3


def run(quick):
    size = 50_000 if quick else 500_000
    numbers = np.arange(size * 6 // 5)
    service.warm_up()

    def loaded(name, records):
        source = service.Pipeline(name)
        return {"messages": source.load(records), "input_topic": source.topic}

    window, (records, voided) = numbers[-size:], _dirty(numbers)
    sales = loaded("plain", service.sales(numbers)) | {"kept": window}
    feeds = [
        loaded("mapped", _orders(numbers)) | {"kept": window, "mapping": json.dumps(_MAPPING)},
        loaded("dirty", records) | {"kept": np.setdiff1d(window, voided)},
        sales,
        sales | {"drift_budget": 0},
    ]
    # The faster client leaves the most of the time to decoding and settling.
    shared = {"client": "confluent", "window": service.window_of(size)}
    rounds = [
        [
            service.Pipeline(f"feed-{turn}-{at}").catch_up(**it, **shared)
            for at, it in enumerate(feeds)
        ]
        for turn in range(1 if quick else _ROUNDS)
    ]
    best = (max(runs, key=lambda figure: figure.value) for runs in zip(*rounds, strict=True))
    mapped, dirty, plain, driftless = best
    base = plain._replace(name="the plain feed")
    yield Row("nested orders with quantities, mapped", "messages/s", mapped, base, 0.5)
    yield Row("2% each of duplicates, voids and late sales", "messages/s", dirty, base, 0.8)
    yield Row("the plain feed", "messages/s", plain, driftless._replace(name="with drift off"), 0.9)


def _orders(numbers):
    lines = [
        msgspec.json.encode([{"sku": item, "units": 1} for item in msgspec.json.decode(text)])
        for text in service.item_texts()[: len(numbers)]
    ]
    return service.sales(numbers, lines, _ORDER)


def _dirty(numbers):
    """Give a feed in which some sales are repeated, voided or sent late, and those voided."""
    rng, faults = np.random.default_rng(0), round(_FAULT_SHARE * len(numbers))
    repeated, voided, late = rng.choice(numbers[:-_DELAY], (3, faults), replace=False)
    sales = list(service.sales(numbers))
    voids = [
        (service.store_of(number), _VOID % (number, moment, service.store_of(number)))
        for number, moment in zip(voided.tolist(), service.times(voided + 1), strict=True)
    ]
    records = sales + [sales[number] for number in repeated] + voids
    places = np.concatenate([numbers, repeated, voided])
    delayed = np.concatenate([late, np.arange(len(numbers), len(records))])
    places[delayed] += rng.integers(1, _DELAY, len(delayed))
    return [records[at] for at in np.argsort(places, kind="stable")], voided
