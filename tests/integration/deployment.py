"""Real `streamminer` processes, fed and read through the servers' own clients."""

import json
import math
import os
import subprocess
import sys
from collections import defaultdict
from fractions import Fraction

import confluent_kafka
import httpx
import redis
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource

from tests import naive
from tests.servers import free_port, wait_until

PATIENCE_S = 180  # The first process may have to compile the kernels.


def send(kafka_address, topic, values, keys=None, **options):
    """Send values as a till would, and wait until Kafka has them."""
    producer = confluent_kafka.Producer(
        {
            "bootstrap.servers": kafka_address,
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "message.max.bytes": 2_000_000,
            "log_level": 2,
        }
    )
    producer.list_topics(topic)
    for value, key in zip(values, keys or [None] * len(values), strict=True):
        producer.produce(
            topic, json.dumps(value) if isinstance(value, dict) else value, key, **options
        )
    assert producer.flush(60) == 0


def intersect(baskets, min_count):
    """Count every item and every frequent itemset, by intersecting sets of baskets."""
    holders = defaultdict(set)
    for number, basket in enumerate(baskets):
        for item in basket:
            holders[item].add(number)
    counts = {(item,): len(held) for item, held in holders.items()}

    def extend(prefix, candidates):
        frequent = [(item, held) for item, held in candidates if len(held) >= min_count]
        for at, (item, held) in enumerate(frequent):
            counts[*prefix, item] = len(held)
            extend((*prefix, item), [(other, held & too) for other, too in frequent[at + 1 :]])

    extend((), sorted(holders.items()))
    return counts


def assert_same(found, expected, what):
    extra, missing = list(found - expected), list(expected - found)
    assert found == expected, f"{what}: {extra[:5]} should not be there, and {missing[:5]} should"


class Deployment:
    def __init__(self, kafka_address, redis_url, name, folder, stack, redis_client=None):
        """A URL that redis-py cannot read needs a `redis_client`, which gives text."""
        self.kafka_address, self.name = kafka_address, name
        self.admin = stack.enter_context(KafkaAdminClient(bootstrap_servers=kafka_address))
        self.redis = stack.enter_context(
            redis_client or redis.from_url(redis_url, decode_responses=True)
        )
        self.port = free_port()
        self.settings = {"kafka": kafka_address, "redis": redis_url, "name": name}
        self.settings |= {"port": self.port, "refresh": "200ms", "min_confidence": "0.3"}
        self._folder, self._stack, self._log = folder, stack, folder / "processes.log"
        self.running = []

    def start(self, *arguments, launcher=("-m", "streamminer"), **settings):
        """Start a command with the settings as they are now, and any of its own."""
        settings = self.settings | settings
        variables = {f"STREAMMINER_{key.upper()}": str(v) for key, v in settings.items()}
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, *launcher, *arguments],
                env=os.environ | variables,
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self.running.append(process)
        return process

    def stop(self, process, signal):
        """Send a signal, and give the exit status."""
        self.running.remove(process)
        process.send_signal(signal)
        return process.wait(30)

    def log(self):
        return self._log.read_text()

    def wait_for(self, condition, what):
        """Wait on a condition, or fail as soon as a process does."""

        def checked():
            failed = [process.args for process in self.running if process.poll()]
            assert not failed, self.log()
            return condition()

        return wait_until(checked, PATIENCE_S, what)

    def topic(self, role):
        return f"{self.name}.{role}"

    def create(self, role, partitions=1, **configs):
        topic = self.topic(role)
        self.admin.create_topics({topic: {"num_partitions": partitions, "configs": configs}})
        self.admin.wait_for_topics([topic])

    def cleanup_policy(self, role):
        asked = ConfigResource("TOPIC", self.topic(role), ["cleanup.policy"])
        found = self.admin.describe_configs([asked], config_filter="all")
        return found["topic"][self.topic(role)]["cleanup.policy"]["value"]

    def send(self, values, keys=None, **options):
        send(self.kafka_address, self.topic("transactions"), values, keys, **options)

    def records(self, role):
        """Read a topic up to its present end."""
        topic, records = self.topic(role), []
        options = {"bootstrap_servers": self.kafka_address, "auto_offset_reset": "earliest"}
        with KafkaConsumer(**options, fetch_max_wait_ms=20) as consumer:
            places = [TopicPartition(topic, at) for at in consumer.partitions_for_topic(topic)]
            consumer.assign(places)
            ends = consumer.end_offsets(places)
            while any(consumer.position(place) < end for place, end in ends.items()):
                records += [each for batch in consumer.poll(100).values() for each in batch]
        return records

    def live(self, role, decode=json.loads):
        latest = {record.key: record.value for record in self.records(role)}
        return {key: decode(value) for key, value in latest.items() if value is not None}

    def hash(self, part, segment="all"):
        return self.redis.hgetall(f"sm:{{{self.name}:{segment}}}:{part}")

    def get(self, path, port=None):
        """Ask the API, which gives nothing until it listens."""
        url = f"http://127.0.0.1:{port or self.port}{path}"
        try:
            # Loading certificates would take longer than the request.
            return httpx.get(url, trust_env=False, verify=False).json()
        except httpx.TransportError:
            return {}

    def status(self):
        return self.get("/v1/status")

    def wait_for_window(self, baskets, **fields):
        """Wait until Redis has a window, and the status topic has ended its generation."""
        fields["baskets"] = str(baskets)

        def published():
            if not fields.items() <= (window := self.hash("window")).items():
                return False
            status = self.live("status").get(b"all", {})
            return (status.get("generation"), status.get("lag")) == (int(window["generation"]), 0)

        self.wait_for(published, f"a window with {fields}")

    def assert_holds(self, baskets, segment="all", live=None):
        """Compare Redis and the topic's `live` records with an independent miner. Give those."""
        min_count = math.ceil(Fraction(self.settings["min_support"]) * len(baskets))
        counts = intersect(baskets, min_count)
        stored = {tuple(json.loads(key)): int(n) for key, n in self.hash("counts", segment).items()}
        assert_same(stored.items(), counts.items(), f"the counts of {segment}")
        assert self.hash("window", segment)["min_count"] == str(min_count)
        strong = naive.rules(counts, len(baskets), self.settings["min_confidence"])
        rules = {
            tuple(map(tuple, json.loads(key)[1:])): rule
            for key, rule in (live or self.live("rules")).items()
            if json.loads(key)[0] == segment
        }
        assert_same(rules.keys(), strong.keys(), f"the live rules of {segment}")
        for sides, count in strong.items():
            sent = rules[sides]["support"]
            assert abs(count / len(baskets) - sent) <= 0.050001 * sent, f"{sides} of {segment}"
        return rules
