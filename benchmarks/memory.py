"""Bytes in Redis for each basket, and the miner's memory with a very large window."""

import random
import time
from contextlib import closing
from itertools import combinations

import msgspec
import numpy as np
import redis

from benchmarks import data, service
from benchmarks.rows import Figure, Row
from streamminer.adapters import connect_store
from streamminer.adapters.memory import MemoryBroker
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.state import chunks, layout
from streamminer.ports import Batch, Chunk, Record
from streamminer.settings import Settings
from streamminer.sources.feed import Decoder
from tests.servers import redis_server

_ITEMS = 9
_CHUNK = 2_000
_SLIDES = 10


def run(quick):
    sample = random.Random(0).sample
    with redis_server() as url:
        for name in ("Journey types", "Journey products"):
            baskets = [
                sample(basket, _ITEMS) for basket in data.load(name) if len(basket) >= _ITEMS
            ]
            fast, slow = (baskets[:10_000], baskets[:500]) if quick else (baskets, baskets[:3_000])
            work = f"Redis, a basket of {_ITEMS} {name}"
            yield Row(f"{work}, fast feed", "B", _stored(url, fast, len(fast)), max_value=150)
            pairs = _counted(url, slow)
            yield Row(f"{work}, slow feed", "B", _stored(url, slow, 1), pairs, max_value=150)
    yield from _large_window(200_000 if quick else 10_000_000)


def _stored(url, baskets, burst):
    """Ingest baskets that arrive so many at a time, and give the bytes that each takes."""
    settings, broker = Settings(redis=url), MemoryBroker()
    sales = service.sales(np.arange(len(baskets)), list(map(msgspec.json.encode, baskets)))
    records = [Record(key, value) for key, value in sales]
    with (
        closing(connect_store(settings)) as store,
        closing(Ingest(broker, store, settings)) as ingest,
    ):
        ingest.step()
        for first in range(0, len(records), burst):
            broker.publish(settings.topic("transactions"), records[first : first + burst])
            while ingest.step():
                pass
    return Figure("streamminer", _weigh_and_empty(url) / len(baskets))


def _counted(url, baskets):
    with redis.Redis.from_url(url) as client, client.pipeline(transaction=False) as commands:
        for basket in baskets:
            for items in [*combinations(basket, 1), *combinations(basket, 2)]:
                commands.hincrby("counts", msgspec.json.encode(items))
        commands.execute()
    return Figure("one `HINCRBY` a pair", _weigh_and_empty(url) / len(baskets))


def _weigh_and_empty(url):
    with redis.Redis.from_url(url) as client:
        size = sum(client.memory_usage(key, samples=0) for key in client.scan_iter())
        client.flushall()
    return size


def _large_window(size):
    step = size // 50
    service.warm_up()
    pipeline = service.Pipeline("large")
    with closing(connect_store(pipeline.settings)) as store:
        fill = _filler(store, pipeline.settings)
        fill(0, size)
        settings = {"window": service.window_of(size), "min_support": service.SUPPORT}
        with pipeline.running("miner", refresh="0.2s", **settings):
            for end in range(size, size + _SLIDES * step, step):
                pipeline.wait_for_rules(end - 1)
                fill(end, end + step)
            pipeline.wait_for_rules(end + step - 1)
            peak = pipeline.peak_mb()
    pipeline.check(np.arange(end + step - size, end + step))
    work = f"the miner's peak, window of {data.short(size)}"
    yield Row(work, "MB", Figure("streamminer", peak), max_value=2_000)


def _filler(store, settings):
    """Give a function that stores a run of sales as ingest would, with no Kafka and no JSON."""
    values = [value for _, value in service.sales(np.arange(len(service.item_texts())))]
    now_ns, rng = time.time_ns(), np.random.default_rng(0)
    everything = Batch(
        0, 0, len(values), len(values), range(len(values)), [0] * len(values), values
    )
    decoded = Decoder(settings).decode(everything, now_ns // 1_000).messages
    store.record_facts(layout.reading_facts(settings) | {"partitions": "1"})
    store.open_log(0, 0, 0)

    def fill(start, end):
        for first in range(start, end, _CHUNK):
            numbers = np.arange(first, first + _CHUNK)
            messages = decoded.take(numbers % len(decoded))
            messages["offset"][:], messages["stored_ns"][:] = numbers, now_ns + numbers
            messages["ts_us"][:] = decoded["ts_us"][0] + 1_000 * service.STEP_MS * numbers
            messages["sent_ms"][:] = messages["ts_us"] // 1_000
            messages["receipt"][:] = rng.integers(1, 2**63, _CHUNK)
            chunk = Chunk(first, first + _CHUNK, chunks.encode(messages))
            store.append(0, first, chunk, end, {"read": _CHUNK})

    return fill
