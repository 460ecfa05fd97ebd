"""A consumer under watch, and other things that the tests of brokers share."""

from collections import defaultdict

from kafka import KafkaAdminClient, TopicPartition

from streamminer.adapters.memory import MemoryBroker
from streamminer.ports import Record
from tests.servers import wait_until

CLIENTS = ["kafka-python", "confluent"]


class Member:
    """Collects what a consumer reads, and holds every batch to the contract."""

    def __init__(self, broker, topic, resume=lambda _: 0):
        self.values = defaultdict(list)
        self.batches = []
        self.resumed = []
        self._resume = resume
        self._next = {}
        self.consumer = broker.consume(topic, topic, self._note_resume)
        self.close = self.consumer.close

    @property
    def partitions(self):
        return {batch.partition for batch in self.batches}

    def poll(self, timeout_s=0.05):
        self.batches = self.consumer.poll(timeout_s)
        for batch in self.batches:
            assert batch.start == self._next[batch.partition]
            assert batch.start <= batch.end <= batch.topic_end
            assert len(batch.offsets) == len(batch.times_ms) == len(batch.values)
            assert list(batch.offsets) == sorted(set(batch.offsets))
            assert all(batch.start <= offset < batch.end for offset in batch.offsets)
            self._next[batch.partition] = batch.end
            self.values[batch.partition] += batch.values
        return self.batches

    def seek(self, partition, offset):
        self.consumer.seek(partition, offset)
        self._next[partition] = offset

    def poll_until(self, condition):
        wait_until(lambda: self.poll() and condition(), 30)

    def catch_up(self):
        self.poll_until(lambda: all(batch.end == batch.topic_end for batch in self.batches))

    def _note_resume(self, partition):
        self._next[partition] = self._resume(partition)
        self.resumed.append(partition)
        return self._next[partition]


def numbers(start, stop):
    return [b"%d" % number for number in range(start, stop)]


def keyless(values):
    return (Record(None, value) for value in values)


def delete_before(request, broker, topic, offset):
    """Do to partition 0 what retention would."""
    if isinstance(broker, MemoryBroker):
        broker.delete_before(topic, 0, offset)
        return
    with KafkaAdminClient(bootstrap_servers=request.getfixturevalue("kafka_address")) as admin:
        admin.delete_records({TopicPartition(topic, 0): offset})
