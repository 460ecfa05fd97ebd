"""A chain's tills, which send seeded receipts at a steady rate, and what those must come to."""

import json
import random
import threading
from collections import defaultdict
from contextlib import contextmanager
from itertools import count, islice

import confluent_kafka

from tests.pipeline import model
from tests.pipeline.model import DAY, YEAR
from tests.pipeline.shop import MONDAY, WEEK

STORES = ("north", "south", "east")
STAPLES = ("tea", "jam", "milk", "bread")
# One partition of five holds enough of a store's week to test it for drift, so the alerts do not
# depend on which partitions are behind when the week ends.
SALES_A_DAY = 600
MESSAGES_A_SECOND = 500
_FIRST_STOCK_OUT_WEEK = 2
_TICK_S = 0.05


def sold_out(week):
    """From the third week on, each store lacks one staple, and has last week's again."""
    return STAPLES[week % len(STAPLES)] if week >= _FIRST_STOCK_OUT_WEEK else None


def messages():
    """Give sales for ever, with retries, voids, and some for ingest and the miner to reject."""
    rng, recent = random.Random(0), []
    for number in count():
        ts = MONDAY + number * DAY // SALES_A_DAY
        on_sale = [item for item in STAPLES if item != sold_out((ts - MONDAY) // WEEK)]
        items = rng.sample("abcdefghij", 2) + [item for item in on_sale if rng.random() < 0.6]
        sale = {"id": number, "ts": ts, "store": rng.choice(STORES), "items": items}
        recent = [*recent[-20:], sale]
        yield sale
        earlier, luck = rng.choice(recent), rng.random()
        if luck < 0.05:
            yield earlier
        elif luck < 0.08:
            yield {"id": earlier["id"], "ts": ts, "store": earlier["store"], "void": True}
        elif luck < 0.083:
            yield {"id": number, "bad": True}
        elif luck < 0.086:
            yield sale | {"ts": ts - 3 * YEAR, "bad": True}


class Feed:
    """`sent` has every message so far, but for the `lost`. The partitions take turns."""

    def __init__(self, kafka_address, topic):
        self.sent, self.lost = [], 0
        self._address, self._topic, self._messages = kafka_address, topic, messages()
        self._turns, self._failures = count(), []
        self.connect()

    def connect(self):
        """Begin anew with the topic as it is now. The feed must not be flowing."""
        self._producer = confluent_kafka.Producer(
            {
                "bootstrap.servers": self._address,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 1_000,
                "log_level": 2,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _, failures=self._failures: failures.append(error),
            }
        )
        self.look_for_partitions()

    def look_for_partitions(self):
        topic = self._producer.list_topics(self._topic).topics[self._topic]
        self._partitions = len(topic.partitions)
        return self._partitions

    def send(self, how_many):
        for message in islice(self._messages, how_many):
            partition = next(self._turns) % self._partitions
            self._producer.produce(self._topic, json.dumps(message), partition=partition)
            self.sent.append(message)

    def flush(self):
        """Wait until Kafka has all that was sent."""
        assert (self._producer.flush(180), self._failures) == (0, [])

    def send_doomed(self, how_many):
        """Send messages that the test will delete before they are read."""
        self.send(how_many)
        self.flush()
        del self.sent[-how_many:]
        self.lost += how_many

    @contextmanager
    def flowing(self):
        """Keep sending for the length of a block, whether or not Kafka is there."""

        def flow():
            while not stop.wait(_TICK_S):
                self.send(round(MESSAGES_A_SECOND * _TICK_S))

        stop, thread = threading.Event(), threading.Thread(target=flow)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        self.flush()

    def windows(self, length_s):
        """Give each segment's baskets."""
        start = model.clock(self.sent) - length_s
        good = [each for each in self.sent if "bad" not in each and each["ts"] > start]
        windows = defaultdict(list)
        for receipt in model.receipts(good):
            windows["all"].append(receipt.items)
            windows[receipt.store].append(receipt.items)
        return windows

    def rejected(self):
        return {json.dumps(each).encode() for each in self.sent if "bad" in each}

    def alerts(self):
        """Give each segment's alerts, as the state, the item and the end of the week tested."""
        clock = model.clock(self.sent) - 600  # A period is tested ten minutes after its end.
        return {
            (state, item, MONDAY + (week + 1) * WEEK)
            for week in range((clock - MONDAY) // WEEK)
            for state, item in (("opened", sold_out(week)), ("closed", sold_out(week - 1)))
            if item
        }
