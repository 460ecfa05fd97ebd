"""From the send of a basket to the rule that it makes strong, under a steady feed."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from benchmarks import data, service
from benchmarks.answers import DisagreementError
from benchmarks.rows import Figure, Row

_REFRESH_S = 1
_TICKS_A_SECOND = 100
_PROBES_A_SECOND = 10


def run(quick):
    size, rate, seconds = (100_000, 5_000, 3) if quick else (1_000_000, 20_000, 20)
    min_count = round(service.SUPPORT * size)
    probes = [b'["probe %d","mate %d"]' % (at, at) for at in range(seconds * _PROBES_A_SECOND)]
    # Each probe's pair is in the window one time too few, until the probe is sent.
    primers = np.arange(size, size + len(probes) * (min_count - 1))
    live = np.arange(rate * seconds) + primers[-1] + 1
    service.warm_up()
    pipeline = service.Pipeline("latency")
    pipeline.load(chain(service.sales(np.arange(size)), service.sales(primers, probes)))
    window = service.window_of(live[0] + 99)
    with pipeline.running("run", window=window, min_count=min_count, refresh=f"{_REFRESH_S}s"):
        pipeline.wait_for_rules(primers[-1])
        delays = _probe(pipeline, live, probes, rate)
        peak = pipeline.peak_mb()
    work = f"send to rule, {rate:,} baskets a second, window of {data.short(size)}"
    for percentile, limit in ((50, None), (99, 2 * _REFRESH_S)):
        ours = Figure("streamminer", np.percentile(delays, percentile), peak)
        yield Row(f"{work}, p{percentile}", "s", ours, max_value=limit)


def _probe(pipeline, numbers, probes, rate):
    """Send sales with probes among them, and give how long each probe's rule took to arrive."""
    records, spacing = list(service.sales(numbers)), len(numbers) // len(probes)
    for probe, items in enumerate(probes):
        (records[probe * spacing],) = service.sales(numbers[[probe * spacing]], [items])
    seen = {}
    with pipeline.follow("rules") as rules, ThreadPoolExecutor(1) as thread:

        def listen():
            record = rules.poll(0.2)
            if record and record.key().startswith(b'["all",["probe '):
                seen.setdefault(int(json.loads(record.key())[1][0].split()[1]), time.perf_counter())
            return record

        pipeline.wait_for(listen, "the first rules")
        pipeline.wait_for(lambda: not listen(), "the end of the first rules")
        if seen:
            raise DisagreementError("a probe's rule was published before the probe was sent")
        sending = thread.submit(_send, pipeline, records, rate)
        pipeline.wait_for(lambda: listen() and len(seen) == len(probes), "the probes' rules")
        started = sending.result()
    # Counting from when a probe was due means that a sender that fell behind hides nothing.
    return [seen[probe] - started - probe * spacing / rate for probe in range(len(probes))]


def _send(pipeline, records, rate):
    producer, step = pipeline.producer(), rate // _TICKS_A_SECOND
    producer.list_topics(pipeline.topic)
    started = time.perf_counter()
    for first in range(0, len(records), step):
        time.sleep(max(0, started + first / rate - time.perf_counter()))
        for key, value in records[first : first + step]:
            producer.produce(pipeline.topic, value, key)
        producer.poll(0)
    producer.flush()
    return started
