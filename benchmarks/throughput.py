"""From a backlog in Kafka to published rules, beside Quix Streams and each client's bare poll."""

import os
import subprocess
import sys
import time
from pathlib import Path

import confluent_kafka
import kafka
import numpy as np

from benchmarks import data, service
from benchmarks.rows import Figure, Row
from benchmarks.timing import isolated, peak_mb
from streamminer.adapters.kafka import config
from streamminer.adapters.kafka.endpoint import Endpoint
from streamminer.settings import KafkaSettings

_QUIX = Path(sys.prefix).with_name("quix") / "bin/python", "-m", "benchmarks.quix_script"
_TARGETS = {"kafka-python": 4, "confluent": 10}
_WORKERS = 1, 3  # the default, and one for each partition


def run(quick):
    size, for_quix = (50_000, 5_000) if quick else (1_000_000, 100_000)
    numbers = np.arange(size * 6 // 5)
    service.warm_up()
    source = service.Pipeline("source")
    source.load(service.sales(numbers))
    polls = {
        each: isolated(_poll, each, source.kafka, source.topic, size // 2) for each in _TARGETS
    }
    quix_alone, quix = (
        _collect_with_quix(source.kafka, source.topic, for_quix, size * service.STEP_MS, processes)
        for processes in (1, len(os.sched_getaffinity(0)))
    )
    settings = {"input_topic": source.topic, "window": service.window_of(size)}
    for client, target in _TARGETS.items():
        for workers in _WORKERS:
            ours = service.Pipeline(f"{client}-{workers}").catch_up(
                len(numbers), numbers[-size:], client=client, ingest_workers=workers, **settings
            )
            work = (
                f"Kafka to rules, {data.short(size)} window, {client}, `ingest_workers` {workers}"
            )
            yield Row(work, "baskets/s", ours, quix, target)
            yield Row("the same", "baskets/s", ours, quix_alone)
        yield Row("the same", "baskets/s", ours, polls[client])


def _collect_with_quix(address, topic, baskets, window_ms, count):
    """Run some Quix Streams processes at once, and add up their rates and memory."""
    processes = [
        subprocess.Popen(
            [*_QUIX, address, topic, f"quix-{count}-{number}", str(baskets), str(window_ms)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        for number in range(count)
    ]
    outputs, logs = zip(*(process.communicate() for process in processes), strict=True)
    if any(process.returncode for process in processes):
        raise RuntimeError(f"Quix Streams failed: {b''.join(logs).decode()}")
    rate, peak = np.array([output.split() for output in outputs], float).sum(axis=0)
    return Figure(f"Quix Streams × {count}", rate, peak)


def _poll(client, address, topic, records):
    endpoint = Endpoint(KafkaSettings(kafka=address))
    if client == "confluent":
        settings = {"auto.offset.reset": "earliest", "enable.partition.eof": False}
        consumer = confluent_kafka.Consumer(config.confluent_member(endpoint, client) | settings)
    else:
        settings = {"auto_offset_reset": "earliest"}
        consumer = kafka.KafkaConsumer(**config.member(endpoint, client) | settings)

    def poll():
        if client == "confluent":
            return len(consumer.consume(config.POLL_RECORDS, 1))
        return sum(map(len, consumer.poll(1_000).values()))

    consumer.subscribe([topic])
    while not poll():
        pass
    started, read = time.perf_counter(), 0
    while read < records:
        read += poll()
    rate = read / (time.perf_counter() - started)
    consumer.close()
    return Figure("its bare poll", rate, peak_mb())
