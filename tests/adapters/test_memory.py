"""What only the in-process broker does."""

import weakref

from streamminer.adapters.memory import MemoryBroker
from streamminer.ports import Record
from tests.adapters.members import Member, keyless, numbers


def test_records_are_stamped_by_the_given_clock():
    broker = MemoryBroker(iter([1_000, 2_000]).__next__)
    broker.create("topic", partitions=1)
    broker.publish("topic", keyless([b"a", b"b"]))
    broker.publish("topic", keyless([b"c"]))
    assert Member(broker, "topic").poll()[0].times_ms == [1_000, 1_000, 2_000]


def test_a_compacted_topic_shows_only_the_latest_of_each_key():
    broker = MemoryBroker()
    broker.create("topic", partitions=1, compacted=True)
    broker.publish("topic", [Record(b"a", b"1"), Record(b"b", b"1"), Record(b"a", None)])
    assert list(broker.scan("topic")) == [Record(b"b", b"1"), Record(b"a", None)]
    assert broker.look_up("topic", 0, [0, 1]) == [None, b"1"]
    (batch,) = Member(broker, "topic").poll()
    assert (batch.start, batch.end, batch.offsets) == (0, 3, [1, 2])


def test_a_compacted_topic_lets_go_of_old_values():
    broker = MemoryBroker()
    broker.create("topic", partitions=1, compacted=True)
    values = [memoryview(number) for number in numbers(0, 1_000)]
    broker.publish("topic", (Record(bytes(value[-1:]), value) for value in values))
    references = list(map(weakref.ref, values))
    values.clear()
    assert 10 <= sum(reference() is not None for reference in references) <= 30
