"""A pipeline on the in-process adapters, stepped by hand under a wall clock that is too."""

import copy
import json
import random
from collections import Counter
from itertools import count
from zlib import crc32

from streamminer.adapters.memory import MemoryBroker, MemoryStore
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state.status import read_status
from streamminer.ports import Record
from streamminer.settings import Settings, parse
from tests import naive

NOW = 1_798_880_400  # 2027-01-02T09:00:00Z
LONG_AGO = 1_500_000_000  # in 2017
INPUT = "pos.transactions"


def sales(size, start=LONG_AGO, every_s=60, items="abcdef", seed=0, **fields):
    """Make sales of random items at a steady pace."""
    rng = random.Random(seed)
    return [
        {"ts": start + at * every_s, "items": rng.sample(items, rng.randint(1, 3)), **fields}
        for at in range(size)
    ]


def items_of(sales):
    return [sale["items"] for sale in sales]


def live(records):
    """Give what a compacted topic comes to."""
    latest = {key: value for key, value, _ in records}
    return {key: json.loads(value) for key, value in latest.items() if value is not None}


def backup(store):
    """Give a function that takes a store back, once, to how it is now."""
    kept = copy.deepcopy({name: each for name, each in vars(store).items() if name != "_lock"})
    return lambda: vars(store).update(kept)


def member_of(worker):
    return (worker if isinstance(worker, Ingest) else worker._membership)._consumer


def kill(worker):
    """Take a worker out of its group, as Kafka does when it has died without a word."""
    if member := member_of(worker):
        member.close()


class Broker(MemoryBroker):
    """Keeps all that is published, which compaction would hide."""

    def __init__(self, now_ms):
        super().__init__(now_ms)
        self.published = {"pos.rules": [], "pos.status": [], "pos.rejected": [], "pos.drift": []}

    def publish(self, topic, records):
        records = list(records)
        self.published.get(topic, []).extend(records)
        super().publish(topic, records)


class Rig:
    def __init__(self, partitions=1, models=False, **settings):
        self.now_ms = NOW * 1_000
        self.broker, self.store = Broker(lambda: self.now_ms), MemoryStore()
        self.broker.create(INPUT, partitions=partitions)
        self.sent = 0
        self._models = models
        self._values = {"min_count": 2, "min_confidence": 0.5, "window": "7d"}
        self.ingest = self.miner = None
        self.restart(**settings)

    def now_ns(self):
        return self.now_ms * 1_000_000

    def restart(self, **changes):
        """Replace both workers, with some settings changed."""
        for worker in filter(None, (self.ingest, self.miner)):
            worker.close()
        self._values |= changes
        values = {name: value for name, value in self._values.items() if value is not None}
        self.settings = parse(Settings, values)
        self.ingest, self.miner = self.new(Ingest), self.new(Miner)

    def new(self, role, broker=None, store=None):
        ports = broker or self.broker, store or self.store
        options = {"models": self._models} if role is Miner else {}
        return role(*ports, self.settings, self.now_ns, **options)

    def send(self, messages, partition=None):
        """Send each message a millisecond after the last, to one partition or to each in turn."""
        keys = (b"%d" % number for number in count())
        partitions = len(self.broker.describe(INPUT).partitions)
        key = next(k for k in keys if partition in (None, crc32(k) % partitions))
        for message in messages:
            self.now_ms += 1
            self.sent += 1
            value = json.dumps(message).encode() if isinstance(message, dict) else message
            self.broker.publish(INPUT, [Record(None if partition is None else key, value)])

    def run(self, messages=(), partition=None):
        """Send messages, and step both workers until everything is published."""
        self.send(messages, partition)
        while self.ingest.step():
            pass
        for _ in range(2):  # A miner that finds itself deposed needs a second try.
            while self.miner.read():
                pass
            if self.miner.refresh():
                return
        raise AssertionError("the miner does not publish")

    def settle(self):
        """Let the workers make their periodic checks, and publish what those come to."""
        for _ in range(2):
            self.now_ms += 3_000
            while self.ingest.step() | self.miner.read():
                pass
        self.run()

    def take(self, role):
        """Give the records that a topic has been sent since the last call."""
        records, self.broker.published[f"pos.{role}"] = self.broker.published[f"pos.{role}"], []
        return records

    def window(self, segment="all"):
        return self.store.read_segment(segment, counts=False).window

    def status(self):
        return read_status(self.store, "all", self.now_ms * 1_000)

    def rejections(self):
        """Count the distinct rejected messages by reason."""
        headers = {tuple(record.headers) for record in self.broker.scan("pos.rejected")}
        return Counter(dict(each)["reason"].decode() for each in headers)

    def assert_holds(self, baskets, segment="all"):
        """Compare the store and the topics with brute force on these baskets."""
        stored, settings = self.store.read_segment(segment, counts=True), self.settings
        assert int(stored.window["baskets"]) == len(baskets)
        status = live(self.broker.scan("pos.status"))[segment.encode()]
        min_count = int(stored.window["min_count"])
        if settings.min_count:
            assert (status["raised_from"] or min_count) == settings.min_count
        frequent = naive.itemsets(baskets, min_count)
        counts = {tuple(json.loads(field)): n for field, n in stored.counts.items()}
        assert counts == naive.itemsets(baskets, 1, max_length=1) | frequent

        strong = naive.rules(frequent, len(baskets), settings.min_confidence)
        keys = map(json.loads, live(self.broker.scan("pos.rules")))
        assert {(tuple(a), tuple(b)) for name, a, b in keys if name == segment} == strong.keys()
        assert (status["baskets"], status["rules"]) == (len(baskets), len(strong))
        assert status["generation"] == int(stored.window["generation"])

    def assert_adds_up(self):
        status = self.status()
        assert status["read"] + status["lost"] == self.sent
        assert sum(status["messages"].values()) == status["read"]
        assert "unmined" not in status["messages"]
