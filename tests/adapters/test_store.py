"""The contract of `Store`, on every adapter."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

from streamminer.adapters.memory import MemoryStore
from streamminer.adapters.redis.connection import Connection
from streamminer.adapters.redis.store import RedisStore
from streamminer.ports import Chunk, LogHead, Segment, SegmentWrite

A, B, C = Chunk(10, 20, b"\x00\xff"), Chunk(20, 25, b"same"), Chunk(25, 40, b"same")


def take_over(store, segment, first, token):
    store.claim(segment, "claim")
    return store.write_segment(segment, first._replace(whole=True), "claim", token)


@pytest.fixture
def log(store):
    """A store whose partition 0 holds the chunks A, B and C."""
    store.open_log(0, 10, 30)
    for chunk in A, B, C:
        assert store.append(0, chunk.start, chunk, 40, {})
    return store


def write(counts, removed=(), **window):
    return SegmentWrite(window or {"generation": "1"}, counts, removed, b"\x00check\xff")


def test_facts_are_set_some_at_a_time(store):
    store.record_facts({})
    assert store.facts() == {}
    store.record_facts({"format": "1", "window": "7d"})
    store.record_facts({"window": "größer"})
    assert store.facts() == {"format": "1", "window": "größer"}


def test_a_log_is_opened_once(store):
    assert store.head(0) is None
    assert store.open_log(0, 10, 30) == LogHead(10, 10, 30, 30, {})
    assert store.open_log(0, 0, 99) == store.head(0) == LogHead(10, 10, 30, 30, {})
    assert store.head(1) is None


def test_a_log_that_is_not_open_stays_missing(store):
    assert not store.append(0, 10, A, 20, {})
    store.note_end(0, 5)
    store.trim(0, 5)
    assert store.head(0) is None
    assert store.chunks(0, 0, 9) == []


def test_appends_move_the_head_and_add_up_their_tallies(store):
    store.open_log(0, 10, 30)
    assert store.append(0, 10, A, 35, {"baskets": 8, "next": 2})
    assert store.append(0, 20, B, 31, {"baskets": 5, "voids": 0})
    assert store.head(0) == LogHead(10, 25, 35, 30, {"baskets": 13, "next": 2, "voids": 0})


@pytest.mark.parametrize(
    ("expected", "chunk"),
    [
        pytest.param(25, C, id="repeated"),
        pytest.param(41, Chunk(41, 50, b""), id="ahead"),
        pytest.param(40, Chunk(20, 50, b""), id="over two chunks"),
        pytest.param(40, Chunk(30, 50, b""), id="over part of a chunk"),
        pytest.param(40, Chunk(25, 30, b""), id="shrinking"),
        pytest.param(40, Chunk(40, 40, b""), id="of no offsets"),
    ],
)
def test_an_append_that_does_not_fit_changes_nothing(log, expected, chunk):
    before = log.head(0)
    assert not log.append(0, expected, chunk, 99, {"baskets": 1})
    assert log.head(0) == before
    assert log.chunks(0, 0, 9) == [A, B, C]


def test_the_last_chunk_can_grow(log):
    assert log.append(0, 40, Chunk(25, 45, b"more"), 45, {"baskets": 5})
    assert log.append(0, 45, Chunk(25, 50, b"most"), 50, {"baskets": 5})
    assert log.chunks(0, 0, 9) == [A, B, Chunk(25, 50, b"most")]
    assert log.head(0) == LogHead(10, 50, 50, 30, {"baskets": 10})


def test_a_trimmed_chunk_cannot_grow(log):
    log.trim(0, 40)
    assert not log.append(0, 40, Chunk(25, 45, b"more"), 45, {})
    assert log.append(0, 40, Chunk(40, 45, b"more"), 45, {})


def test_one_of_many_racing_appends_wins(store):
    store.open_log(0, 0, 0)
    chunks = [Chunk(0, end, b"") for end in range(1, 17)]
    with ThreadPoolExecutor(8) as threads:
        won = list(threads.map(lambda chunk: store.append(0, 0, chunk, 0, {}), chunks))
    assert won.count(True) == 1
    assert store.chunks(0, 0, 99) == [chunks[won.index(True)]]


def test_the_topic_end_only_rises(log):
    log.note_end(0, 100)
    log.note_end(0, 99)
    assert log.head(0) == LogHead(10, 40, 100, 30, {})


def test_chunks_are_read_by_their_ends(log):
    assert log.chunks(0, 19, 2) == [A, B]
    assert log.chunks(0, 20, 9) == log.chunks(0, 24, 9) == [B, C]
    assert log.chunks(0, 40, 9) == log.chunks(0, 0, 0) == []


@pytest.mark.parametrize(
    ("before", "first", "left"), [(19, 10, [A, B, C]), (25, 25, [C]), (39, 25, [C]), (99, 40, [])]
)
def test_trimming_drops_whole_chunks(log, before, first, left):
    log.trim(0, before)
    log.trim(0, 0)
    assert log.chunks(0, 0, 9) == left
    assert log.head(0) == LogHead(first, 40, 40, 30, {})


def test_large_offsets_stay_exact(store):
    start = 2**52 + 1
    store.open_log(0, start, start)
    assert store.append(0, start, Chunk(start, start + 1, b""), start + 2, {"bytes": start})
    store.trim(0, start + 1)
    assert store.head(0) == LogHead(start + 1, start + 1, start + 2, start, {"bytes": start})


def test_a_write_changes_only_what_it_names(store):
    assert store.read_segment("all", counts=True) is None
    assert take_over(store, "all", write({b"a": 1, b"b": 2, b"c": 3}, x="1", y="1"), "t1")
    assert store.write_segment("all", write({b"b": 5, b"\xc3\xa9": 0}, [b"a"], y="2"), "t1", "t2")
    whole = Segment(
        {"x": "1", "y": "2"}, {b"b": 5, b"c": 3, b"\xc3\xa9": 0}, b"\x00check\xff", "t2"
    )
    assert store.read_segment("all", counts=True) == whole
    assert store.read_segment("all", counts=False) == whole._replace(counts={})
    assert store.read_segment("s1", counts=True) is None


def test_a_write_after_the_wrong_token_changes_nothing(store):
    assert not store.write_segment("all", write({}), "", "t0")
    take_over(store, "all", write({b"a": 1}, x="1"), "t1")
    before = store.read_segment("all", counts=True)
    assert not store.write_segment("all", write({b"b": 2}, [b"a"], x="2"), "t0", "t2")
    assert store.read_segment("all", counts=True) == before


def test_a_whole_write_replaces_all_the_counts(store):
    take_over(store, "all", write({b"a": 1}), "t1")
    assert take_over(store, "all", write({}), "t2")
    assert store.read_segment("all", counts=True).counts == {}
    assert store.write_segment("all", write({b"b": 1}), "t2", "t3")


def test_what_was_read_or_written_is_a_copy(store):
    counts = {b"a": 1}
    take_over(store, "all", write(counts), "t1")
    read = store.read_segment("all", counts=True)
    store.write_segment("all", write({b"a": 2}), "t1", "t2")
    assert read.counts == counts == {b"a": 1}


def test_a_write_can_set_and_remove_very_many_counts(store):
    counts = {b'["%d"]' % number: number * 10**9 for number in range(100_000)}
    take_over(store, "all", write(counts), "t1")
    assert store.write_segment("all", write({}, list(counts)[:60_001]), "t1", "t2")
    assert store.read_segment("all", counts=True).counts == dict(list(counts.items())[60_001:])


def test_a_reader_never_sees_half_a_write(store):
    def write_generation(number):
        counts = dict.fromkeys((b"%d" % field for field in range(5_000)), number)
        whole = write(counts, generation=str(number))._replace(whole=True)
        assert store.write_segment("all", whole, str(number - 1), str(number))

    store.claim("all", "-1")
    write_generation(0)
    with ThreadPoolExecutor(1) as threads:
        writes = threads.map(write_generation, range(1, 30))
        for _ in range(30):
            read = store.read_segment("all", counts=True)
            assert list(read.counts.values()) == [int(read.token)] * 5_000
            assert read.window == {"generation": read.token}
        list(writes)


def test_unavailable_items_belong_to_one_segment(request, store, name):
    if isinstance(store, MemoryStore):
        store.set_unavailable("s1", ["café", "tea"])
    else:
        url = request.getfixturevalue(f"{request.node.callspec.params['store']}_url")
        with closing(Connection(url)) as connection, connection.calling() as user:
            user.sadd(f"sm:{{{name}:s1}}:unavailable", "café", "tea")
    assert store.unavailable("s1") == {"café", "tea"}
    assert store.unavailable("all") == set()


def test_an_unavailable_key_that_is_no_set_is_warned_of_once(redis_url, name, caplog):
    key = f"sm:{{{name}:all}}:unavailable"
    with redis.from_url(redis_url) as user, closing(RedisStore(redis_url, name)) as store:
        user.set(key, "tea")
        assert store.unavailable("all") == store.unavailable("all") == set()
    assert caplog.text.count(f"{key} is not a set") == 1


def test_a_claim_drops_a_window_whose_counts_were_deleted(redis_url, name):
    with redis.from_url(redis_url) as user, closing(RedisStore(redis_url, name)) as store:
        take_over(store, "all", write({b"a": 1}), "t1")
        user.delete(f"sm:{{{name}:all}}:counts")
        store.claim("all", "t2")
        assert not user.exists(f"sm:{{{name}:all}}:window")


def test_a_full_server_takes_an_urgent_chunk(redis_url, name):
    with redis.from_url(redis_url) as user, closing(RedisStore(redis_url, name)) as store:
        store.open_log(0, 10, 30)
        user.config_set("maxmemory", 1)
        try:
            assert store.append(0, 10, A, 30, {}, urgent=True)
        finally:
            user.config_set("maxmemory", 0)


def test_blobs_change_with_a_write_and_outlive_a_whole_one(store):
    def blobs(**shelves):
        return write({})._replace(blobs=shelves)

    large = bytes(range(256)) * 4_000
    take_over(store, "all", blobs(drift={"a": b"\xff", "b": b""}, model={"a": large}), "1")
    assert store.write_segment("all", blobs(drift={"a": None, "c": b"3", "d": None}), "1", "2")
    assert not store.write_segment("all", blobs(drift={"b": None}, model={"a": b"late"}), "1", "3")
    take_over(store, "all", blobs(), "4")
    assert store.read_blobs("all", "drift") == {"b": b"", "c": b"3"}
    assert store.read_blobs("all", "model") == {"a": large}
    assert store.read_blobs("all", "samples") == store.read_blobs("s1", "drift") == {}


def test_the_segments_are_those_that_have_been_claimed(store):
    for segment in ("all", "café"):
        take_over(store, segment, write({}), "t1")
    store.write_segment("s2", write({}), "t0", "t1")
    assert store.segments() == {"all", "café"}


def test_a_claim_fences_off_even_a_whole_write(store):
    take_over(store, "all", write({b"a": 1}), "t1")
    store.claim("all", "mine")
    assert not store.write_segment("all", write({})._replace(whole=True), "t1", "t2")
    assert store.read_segment("all", counts=True)[1::2] == ({b"a": 1}, "mine")
    store.claim("s1", "mine")
    assert store.read_segment("s1", counts=False) is None


def test_a_write_without_a_generation_shows_only_in_the_checkpoint(store):
    store.claim("all", "t1")
    assert store.checkpoint("all") is None
    assert store.write_segment("all", SegmentWrite({}, {}, (), b"so far"), "t1", "t2")
    assert (store.read_segment("all", counts=False), store.checkpoint("all")) == (None, b"so far")


def test_a_mend_rewinds_a_log_and_fences_off_the_old_source(log):
    seen, filler = log.head(0), Chunk(20, 22, b"gap")
    mended = seen._replace(next=22, topic_end=35, backlog_end=35, source="new")
    for stale in {"first": 0}, {"next": 25}, {"source": "older"}:
        assert not log.mend(0, seen._replace(**stale), mended, filler)
    assert log.mend(0, seen, mended, filler)
    assert not log.mend(0, seen, seen, None)
    log.note_end(0, 99)
    assert not log.append(0, 22, Chunk(22, 30, b"x"), 99, {})
    assert (log.head(0), log.chunks(0, 0, 9)) == (mended, [A, filler])
    assert log.append(0, 22, Chunk(22, 30, b"x"), 35, {}, "new", urgent=True)


def test_only_a_log_that_exists_is_noted_as_seen(log):
    for partition in 0, 1:
        log.note_seen(partition, 1_798_880_400_000_001, held=True)
    assert (log.head(0)[-2:], log.head(1)) == ((1_798_880_400_000_001, True), None)


def test_erasing_leaves_nothing(log):
    log.record_facts({"format": "1"})
    take_over(log, "all", write({b"a": 1})._replace(blobs={"model": {"a": b"1"}}), "t1")
    log.erase(1, ["all"])
    assert (log.facts(), log.segments(), log.head(0), log.chunks(0, 0, 9)) == ({}, set(), None, [])
    assert (log.checkpoint("all"), log.read_blobs("all", "model")) == (None, {})
