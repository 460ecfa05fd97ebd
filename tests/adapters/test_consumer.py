"""The contract of `Consumer`, on every adapter."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamminer.errors import UnavailableError
from streamminer.ports import OutOfRangeError
from tests.adapters.members import delete_before, keyless, numbers
from tests.servers import wait_until


def settle(members, shares):
    """Poll each member briefly, with pauses, until they hold this many partitions each."""

    def is_settled():
        held = [len(member.poll(0)) for member in members]
        return held == shares and sum(held) == len(set().union(*(m.partitions for m in members)))

    wait_until(is_settled, 30)


def test_a_backlog_is_read_once_in_bounded_polls(broker, name, join):
    broker.create(name, partitions=3)
    broker.publish(name, keyless(numbers(0, 12_000)))
    ends = [extent.end for extent in broker.describe(name).partitions]
    member = join()

    def is_caught_up():
        assert [batch.topic_end for batch in member.batches] == ends
        assert sum(len(batch.values) for batch in member.batches) <= 5_000
        return [batch.end for batch in member.batches] == ends

    member.poll_until(is_caught_up)
    read = [value for values in member.values.values() for value in values]
    assert sorted(read, key=int) == numbers(0, 12_000)
    assert sorted(member.resumed) == [0, 1, 2]


def test_a_waiting_poll_ends_when_a_record_arrives(broker, name, join):
    broker.create(name, partitions=2)
    member = join()
    member.catch_up()
    assert [batch[:4] for batch in member.poll()] == [(0, 0, 0, 0), (1, 0, 0, 0)]
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(member.poll, 60)
        broker.publish(name, keyless([b"a"]))
        assert sorted(list(batch.values) for batch in waiting.result(30)) == [[], [b"a"]]


def test_the_end_follows_a_growing_partition(broker, name, join):
    broker.create(name, partitions=1)
    member = join()
    member.catch_up()
    broker.publish(name, keyless(numbers(0, 20_000)))
    member.poll_until(lambda: member.batches[0].topic_end == 20_000)
    assert member.batches[0].end < 20_000


def test_reading_starts_where_resume_says_and_not_at_a_commit(broker, name, join):
    threads = []
    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 10)))
    first = join()
    first.consumer.commit({0: 1, 7: 1})
    first.catch_up()
    first.consumer.commit({0: 9})
    first.close()
    first.consumer.commit({0: 10})
    second = join(lambda _: threads.append(threading.current_thread()) or 4)
    assert not threads
    second.catch_up()
    assert second.values[0] == numbers(4, 10)
    assert threads == [threading.current_thread()]


def test_a_resume_that_fails_is_asked_again(broker, name, join):
    failures = [UnavailableError("the store is down")]

    def resume(partition):
        if failures:
            raise failures.pop()
        return 2

    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 5)))
    member = join(resume)
    with pytest.raises(UnavailableError, match="the store is down"):
        member.catch_up()
    member.catch_up()
    assert member.values[0] == numbers(2, 5)


def test_seeking_moves_one_partition_back_or_forth(broker, name, join):
    broker.create(name, partitions=2)
    broker.publish(name, keyless(numbers(0, 100)))
    member = join()
    member.catch_up()
    whole = member.values.pop(0), member.values.pop(1)
    member.seek(0, 0)
    member.seek(0, 7)
    member.catch_up()
    assert member.values == {0: whole[0][7:], 1: []}


@pytest.mark.parametrize("outside", [2, 11])
def test_a_position_outside_the_partition_is_an_error(request, broker, name, join, outside):
    broker.create(name, partitions=1)
    broker.publish(name, keyless(numbers(0, 10)))
    delete_before(request, broker, name, 5)
    member = join(lambda _: outside)
    for _ in range(2):
        with pytest.raises(OutOfRangeError, match=f"offset {outside} is outside .* 5 up to 10"):
            member.poll_until(lambda: False)
    member.seek(0, 5)
    member.catch_up()
    assert member.values[0] == numbers(5, 10)


def test_members_share_the_partitions_and_take_over(broker, name, join):
    stored = dict.fromkeys(range(4), 0)

    def store_all(*members):
        for member in members:
            stored.update({batch.partition: batch.end for batch in member.poll()})
        return list(stored.values()) == [end for _, end in broker.describe(name).partitions]

    broker.create(name, partitions=4)
    first = join(stored.get)
    broker.publish(name, keyless(numbers(0, 100)))
    wait_until(lambda: store_all(first))

    second = join(stored.get)
    settle([first, second], [2, 2])
    broker.publish(name, keyless(numbers(100, 200)))
    wait_until(lambda: store_all(first, second))

    second.close()
    broker.publish(name, keyless(numbers(200, 300)))
    wait_until(lambda: store_all(first))
    read = [value for m in (first, second) for values in m.values.values() for value in values]
    assert sorted(read, key=int) == numbers(0, 300)
    assert sorted(first.resumed) == sorted([0, 1, 2, 3, *second.resumed])


def test_a_standby_has_nothing_until_the_owner_leaves(broker, name, join):
    broker.create(name, partitions=1)
    owner = join()
    settle([owner], [1])
    standby = join()
    for _ in range(20):
        assert standby.poll() == []
        assert len(owner.poll(0)) == 1
    assert owner.resumed == [0]
    owner.close()
    settle([standby], [1])
