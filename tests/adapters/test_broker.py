"""The contract of `Broker`, on every adapter."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamminer.errors import StateError
from streamminer.ports import MAX_RECORD_BYTES, Extent, Record
from tests.adapters.members import delete_before, keyless, numbers
from tests.servers import wait_until


def values_by_key(records):
    found = defaultdict(list)
    for record in records:
        found[record.key].append(record.value)
    return found


def test_a_new_topic_is_empty_and_has_an_id_of_its_own(broker, name):
    broker.create(name, partitions=3)
    broker.create(f"{name}.other", partitions=1)
    assert broker.describe(name).partitions == [Extent(0, 0)] * 3
    assert broker.describe(name).id != broker.describe(f"{name}.other").id
    assert list(broker.scan(name)) == []


def test_creating_a_topic_again_changes_nothing(broker, name):
    broker.create(name, partitions=1)
    broker.publish(name, keyless([b"a"]))
    before = broker.describe(name)
    broker.create(name, partitions=4)
    assert broker.describe(name) == before
    assert before.partitions == [Extent(0, 1)]


def test_a_topic_that_is_made_compacted_later_keeps_its_records(broker, name):
    broker.create(name, partitions=2)
    broker.publish(name, [Record(b"key", b"value")])
    broker.create(name, partitions=1, compacted=True)
    assert [record[:2] for record in broker.scan(name)] == [(b"key", b"value")]
    with pytest.raises(StateError):  # as only a compacted topic does
        wait_until(lambda: broker.publish(name, keyless([b"a"])), 10, "a refusal")


def test_a_missing_topic_is_named(broker, name):
    for call in (
        lambda: broker.describe(name),
        lambda: broker.publish(name, keyless([b"a"])),
        lambda: broker.scan(name),
        lambda: broker.look_up(name, 0, [0]),
        lambda: broker.offset_at(name, 0, 0),
        lambda: broker.consume(name, name, int).poll(0),
    ):
        with pytest.raises(StateError, match=f"{name} does not exist"):
            call()


def test_records_come_back_as_they_were_sent(broker, name):
    records = [
        Record(b"key", b"\x00\xff", (("reason", b"why"), ("größe", b""))),
        Record(b"", b""),
        Record(b"tombstone", None),
        Record(None, None, (("reason", b"no payload"),)),
        Record(b"largest", bytes(MAX_RECORD_BYTES)),
    ]
    broker.create(name, partitions=1)
    broker.publish(name, [])
    broker.publish(name, records)
    assert list(broker.scan(name)) == records


def test_each_key_keeps_its_order_across_threads_and_partitions(broker, name):
    def publish(prefix):
        broker.publish(name, (Record(prefix + n[-1:], n) for n in numbers(0, 12_000)))

    broker.create(name, partitions=3)
    with ThreadPoolExecutor() as threads:
        list(threads.map(publish, [b"a", b"b"]))
    ends = [extent.end for extent in broker.describe(name).partitions]
    assert sum(ends) == 24_000
    assert min(ends) > 0
    assert values_by_key(broker.scan(name)) == {
        b"%s%d" % (prefix, digit): numbers(digit, 12_000)[::10]
        for prefix in (b"a", b"b")
        for digit in range(10)
    }


def test_records_without_a_key_are_spread(broker, name):
    broker.create(name, partitions=3)
    broker.publish(name, keyless(numbers(0, 900)))
    assert all(extent.end > 150 for extent in broker.describe(name).partitions)


def test_a_compacted_topic_ends_with_each_latest_value_or_tombstone(broker, name):
    broker.create(name, partitions=2, compacted=True)
    broker.publish(name, (Record(n[-1:], n) for n in numbers(0, 100)))
    broker.publish(name, [Record(b"3", None)])
    latest = {record.key: record.value for record in broker.scan(name)}
    assert latest == {n[-1:]: n for n in numbers(90, 100)} | {b"3": None}


@pytest.mark.parametrize("refused", [Record(None, b"no key"), Record(b"big", bytes(2_000_000))])
def test_a_refused_record_is_an_error_and_publishing_goes_on(broker, name, refused):
    broker.create(name, partitions=1, compacted=True)
    with pytest.raises(StateError):
        broker.publish(name, [refused])
    broker.publish(name, [Record(b"a", b"1")])
    assert list(broker.scan(name)) == [Record(b"a", b"1")]


def test_an_error_of_the_iterable_is_not_disguised(broker, name):
    broker.create(name, partitions=1)
    with pytest.raises(ZeroDivisionError):
        broker.publish(name, keyless(b"%d" % (1 / n) for n in (1, 0)))


def test_a_scan_stops_at_the_end_that_it_found(broker, name):
    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 3)))
    scan = broker.scan(name)
    broker.publish(name, keyless(numbers(3, 6)))
    assert [record.value for record in scan] == numbers(0, 3)


def test_a_time_leads_to_the_first_record_at_or_after_it(broker, name, join):
    broker.create(name, partitions=1)
    assert broker.offset_at(name, 0, 0) == 0
    broker.publish(name, keyless(numbers(0, 3)))
    member = join()
    member.poll_until(lambda: len(member.values[0]) == 3)
    sent_ms = member.batches[0].times_ms[-1]
    assert abs(sent_ms / 1000 - time.time()) < 600
    wait_until(lambda: time.time() * 1000 > sent_ms + 2)
    broker.publish(name, keyless([b"later"]))
    member.poll_until(lambda: len(member.values[0]) == 4)
    (later_ms,) = member.batches[0].times_ms
    times_ms = [-1, 0, sent_ms + 1, later_ms, later_ms + 1]
    assert [broker.offset_at(name, 0, time_ms) for time_ms in times_ms] == [0, 0, 3, 3, 4]


def test_looking_up_gives_none_for_records_that_are_gone(request, broker, name):
    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 9_000)))
    delete_before(request, broker, name, 10)
    assert broker.describe(name).partitions == [Extent(10, 9_000)]
    found = broker.look_up(name, 0, [9, 10, 12, 8_999, 9_000])
    assert found == [None, b"10", b"12", b"8999", None]
    assert broker.look_up(name, 0, []) == []
    assert [record.value for record in broker.scan(name)] == numbers(10, 9_000)
