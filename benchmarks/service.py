"""What the suites on real servers share: a feed of sales, and the service as a process."""

import atexit
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial

import confluent_kafka
import msgspec
import numpy as np
import redis
from confluent_kafka.admin import AdminClient

import streamminer as sm
from benchmarks import answers, data, processes
from benchmarks.rows import Figure
from benchmarks.startup import STREAMMINER
from benchmarks.timing import timed
from streamminer.adapters import connect_broker, connect_store
from streamminer.pipeline.state.layout import create_input_topic, create_output_topics
from streamminer.pipeline.state.status import read_status
from streamminer.settings import Settings
from tests.servers import free_port, kafka_server, redis_server

SUPPORT = 0.001
STEP_MS = 10
"""Sale number n is at n steps of event time, so a time window holds a known set of sales."""

_START = np.datetime64("2024-01-01T00:00:00", "ms")
_STORES = 60
_SALE = b'{"id":"r-%d","ts":"%bZ","store":"%b","items":%b}'
_PATIENCE_S = 300
_TICKS_A_SECOND = 100


def times(numbers):
    """Give the time of each of some sales, by number, in ISO 8601."""
    return (_START + STEP_MS * np.asarray(numbers)).astype("S23").tolist()


def number_at(moment):
    """Give the number of the sale at a time in ISO 8601."""
    return int((np.datetime64(moment.removesuffix("Z"), "ms") - _START).astype(int)) // STEP_MS


def store_of(number, stores=_STORES):
    return b"s%d" % (number % stores)


def baskets_of(numbers):
    """Give the baskets of some sales: Complete Journey's, by product type, over and over."""
    return data.load("Journey types").take(_order()[numbers % len(_order())])


def sales(numbers, items=None, form=_SALE, stores=_STORES):
    """Give a key and a message for each of some sales. ``items`` is JSON texts, taken in turn."""
    items = items or item_texts()
    for number, moment in zip(numbers.tolist(), times(numbers), strict=True):
        store = store_of(number, stores)
        yield store, form % (number, moment, store, items[number % len(items)])


@cache
def item_texts():
    """Give the items of one round of sales, as JSON."""
    return list(map(msgspec.json.encode, baskets_of(np.arange(len(_order())))))


def window_of(size):
    """Give the length of the time window that holds so many sales."""
    return f"{size * STEP_MS // 1000}s"


@cache
def _order():
    return np.random.default_rng(0).permutation(len(data.load("Journey types")))


@cache
def _servers():
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(kafka_server()), stack.enter_context(redis_server())


@cache
def warm_up():
    """Run a small pipeline, so that no figure pays for compiling or for a cold broker."""
    pipeline, numbers = Pipeline("warm"), np.arange(60_000)
    sm.mine(baskets_of(numbers), min_support=0.01, algorithm="fpgrowth")
    with pipeline.running("run", window=window_of(50_000), min_support=0.005, client="confluent"):
        for part in np.split(numbers, [57_000, 59_990]):
            pipeline.load(sales(part))
            pipeline.wait_for_rules(part[-1])


class Pipeline:
    """A named pipeline, on servers that the first one starts."""

    def __init__(self, name, partitions=None):
        self.name = name
        self.kafka, self.redis = _servers()
        self.settings = Settings(name=self.name, kafka=self.kafka, redis=self.redis)
        self.topic = self.settings.topic("transactions")
        self.processes = []
        self._redis_bytes = self.redis_info()["used_memory"]
        with closing(connect_broker(self.settings)) as broker:
            if partitions:
                broker.create(self.topic, partitions=partitions)
            create_input_topic(broker, self.settings)
            create_output_topics(broker, self.settings)

    def producer(self, config=None):
        usual = {"bootstrap.servers": self.kafka, "enable.idempotence": True, "log_level": 3}
        return confluent_kafka.Producer(usual | (config or {}))

    @contextmanager
    def withholding(self):
        """Give a producer whose records no consumer sees until the block ends."""
        config = {"transactional.id": self.name, "transaction.timeout.ms": 1_000 * _PATIENCE_S}
        producer = self.producer(config)
        producer.init_transactions()
        producer.begin_transaction()
        yield producer
        producer.commit_transaction()

    def load(self, records, producer=None):
        """Send pairs of key and message to the input topic, and give their number."""
        producer, sent = self.producer() if producer is None else producer, 0
        for sent, (key, value) in enumerate(records, 1):
            producer.produce(self.topic, value, key)
            if sent % 50_000 == 0:
                producer.flush()
        producer.flush()
        return sent

    def trade(self, first, rate, seconds, **options):
        """Send sales from a number on, at a steady rate. Yield each batch's first number."""
        producer, step = self.producer(), rate // _TICKS_A_SECOND
        producer.list_topics(self.topic)
        started = time.monotonic()
        for sent in range(0, rate * seconds, step):
            time.sleep(max(0, started + sent / rate - time.monotonic()))
            yield first + sent
            for key, value in sales(first + sent + np.arange(step), **options):
                producer.produce(self.topic, value, key)
            producer.poll(0)
        producer.flush()

    @contextmanager
    def running(self, *commands, **settings):
        """Run a process of ``streamminer COMMAND`` for each command, with these settings."""
        place = {"name": self.name, "kafka": self.kafka, "redis": self.redis, "port": free_port()}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in (place | settings).items()]
        with tempfile.TemporaryFile() as self._log:
            start = partial(subprocess.Popen, stderr=self._log)
            self.processes = [start([STREAMMINER, command, *flags]) for command in commands]
            try:
                yield
            finally:
                for process in self.processes:
                    process.kill()
                    process.wait()

    def stop(self):
        """Ask the processes to end, and wait until they have."""
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait()

    def peak_mb(self):
        return sum(processes.memory_mb(process.pid, "VmHWM") for process in self.processes)

    def redis_info(self):
        with redis.Redis.from_url(self.redis) as client:
            return client.info()

    def redis_mb(self):
        """Give what Redis has taken on since this pipeline was made."""
        return (self.redis_info()["used_memory"] - self._redis_bytes) / 1e6

    def wait_for_members(self, role, count):
        """Wait until the group of ``ingest`` or ``miners`` has settled with so many members."""
        admin = AdminClient({"bootstrap.servers": self.kafka, "log_level": 3})
        name = f"{self.name}.{role}"

        def settled():
            time.sleep(0.2)
            with suppress(confluent_kafka.KafkaException):  # The group does not exist yet.
                group = admin.describe_consumer_groups([name])[name].result()
                return group.state.name == "STABLE" and len(group.members) == count
            return False

        self.wait_for(settled, f"{count} members of {name}")

    def wait_for(self, condition, what):
        """Give the first true value of a condition, as long as the process lives."""
        deadline = time.monotonic() + _PATIENCE_S
        while not (value := condition()):
            ended = any(process.poll() is not None for process in self.processes)
            if ended or time.monotonic() > deadline:
                self._log.seek(0)
                raise RuntimeError(
                    f"waited in vain for {what}; the log:\n{self._log.read().decode()}"
                )
        return value

    def follow(self, role):
        """Give a consumer of one of the pipeline's own topics, from its start."""
        config = {"group.id": "benchmark", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
        consumer = confluent_kafka.Consumer(config | {"bootstrap.servers": self.kafka})
        consumer.assign([confluent_kafka.TopicPartition(self.settings.topic(role), 0, 0)])
        return closing(consumer)

    def wait_for_rules(self, last_sale, stores=0):
        """Wait until the rules of the window that ends with this sale are all on their topic.

        With ``stores``, wait too until so many have published their own last sales.
        """
        last_sales = {store_of(at, stores).decode(): at for at in range(last_sale, 0, -1)[:stores]}
        last_sales["all"] = last_sale
        with self.follow("status") as statuses:

            def published():
                status = (record := statuses.poll(0.2)) and json.loads(record.value())
                if status and status["window_end"] and status["segment"] in last_sales:
                    segment, end = status["segment"], number_at(status["window_end"])
                    if end >= last_sales[segment] and not (segment == "all" and status["lag"]):
                        del last_sales[segment]
                return not last_sales

            self.wait_for(published, "the rules")

    def catch_up(self, messages, kept, commands=("run",), **settings):
        """Clear a backlog, which must leave the ``kept`` sales in the window.

        Gives the messages a second until their rules are published.
        """

        def read():
            time.sleep(0.005)
            return read_status(store, "all", 0)["read"]

        with (
            closing(connect_store(self.settings)) as store,
            self.running(*commands, min_support=SUPPORT, **settings),
        ):
            first = self.wait_for(read, "the first batch")
            elapsed_s, _ = timed(lambda: self.wait_for_rules(kept[-1]))
            peak = self.peak_mb()
        self.check(kept)
        return Figure("streamminer", (messages - first) / elapsed_s, peak)

    def check(self, window, stores=0, support=SUPPORT):
        """Hold the counts in Redis and the live rules to mining some sales from scratch.

        So many ``stores`` are checked too. Without a support, each is held to the count it states.
        """
        with closing(connect_broker(self.settings)) as broker:
            live = {key: value for key, value, _ in broker.scan(self.settings.topic("rules"))}
        rules = defaultdict(list)
        for segment, *sides in map(json.loads, filter(live.get, live)):
            rules[segment].append(tuple(map(tuple, sides)))
        windows = {
            store_of(window[at], stores).decode(): window[at::stores] for at in range(stores)
        }
        with redis.Redis.from_url(self.redis) as client:
            for segment, own in (windows | {"all": window}).items():
                self._check_segment(client, segment, own, support, rules[segment])

    def _check_segment(self, client, segment, window, support, rules):
        prefix = f"sm:{{{self.name}:{segment}}}"
        stated = {"min_count": int(client.hget(f"{prefix}:window", "min_count"))}
        result = sm.mine(baskets_of(window), **({"min_support": support} if support else stated))
        counts = client.hgetall(f"{prefix}:counts")
        frequent = [
            (json.loads(key), int(n)) for key, n in counts.items() if int(n) >= result.min_count
        ]
        published = answers.of_itemsets(frequent) | {"rules": answers.digest(rules)}
        scratch = answers.of_itemsets(result.itemsets)
        scratch["rules"] = answers.digest(rule[:2] for rule in result.rules)
        answers.check_agreement(prefix, {"the service": published, "mine": scratch})
