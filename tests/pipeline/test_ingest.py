"""From the input topic to the logs."""

import msgpack
import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.state import chunks
from tests.pipeline.model import DAY
from tests.pipeline.rig import INPUT, LONG_AGO, NOW, Rig, items_of, sales


def test_an_unreadable_message_is_rejected_with_its_place_and_stops_nothing():
    rig = Rig()
    rig.run([{"items": ["a"]}, b"\xc1junk", msgpack.packb({"items": ["b"]})])
    ((key, value, headers),) = rig.take("rejected")
    assert (key, value) == (None, b"\xc1junk")
    place = {"topic": INPUT.encode(), "partition": b"0", "offset": b"1", "reason": b"unreadable"}
    assert place.items() < dict(headers).items()
    rig.assert_holds(["a", "b"])


def test_rejections_are_logged_without_their_bodies_and_not_at_every_batch(caplog):
    rig = Rig()
    rig.run([b"secret"])
    rig.run([b"secret"])
    assert caplog.text.count("Rejected 1 of a batch of 1, the first as unreadable") == 1
    assert "secret" not in caplog.text


def test_a_rejected_payload_can_be_left_out():
    rig = Rig(rejected_payload=False)
    rig.run([b"junk"])
    assert [record.value for record in rig.take("rejected")] == [b""]


def test_every_message_is_counted_once_under_what_became_of_it():
    rig, at = Rig(ignore=["bag"]), {"ts": NOW - 60}
    rig.run([{"id": 1, "items": ["a"], **at}])
    rig.run(
        [
            {"id": 1, "items": ["a"], **at},
            {"id": 2, "item": "b", **at},
            {"id": 1, "void": True},
            {"items": ["bag"]},
            {"items": ["c"], "ts": NOW - 8 * DAY},
            {"items": ["d"], "ts": NOW + 600},
            {"items": ["e"], "ts": NOW + 2 * DAY},
            {"items": ["f"], "ts": LONG_AGO},
            b"junk",
            None,
        ]
    )
    outcomes = ["basket", "repeat", "line", "void", "empty", "late", "waiting", "skipped"]
    outcomes += [f"rejected:{why}" for why in ("clock_ahead", "clock_behind", "unreadable")]
    assert rig.status()["messages"] == dict.fromkeys(outcomes, 1)
    rig.restart()
    rig.run()
    assert rig.status()["messages"] == dict.fromkeys(outcomes, 1)
    assert len(rig.take("rejected")) == 3

    rig.now_ms += 600_000
    rig.send([{"items": ["g"]}])
    rig.ingest.step()
    assert rig.status()["messages"]["unmined"] == 1
    rig.run()
    rig.assert_holds(["b", "d", "g"])
    rig.assert_adds_up()


@pytest.mark.parametrize(
    ("start_from", "expected"),
    [("earliest", "abc"), ("2027-01-02T09:00:30", "bc"), ("latest", "c")],
)
def test_start_from_says_where_a_new_pipeline_starts_and_nothing_after(start_from, expected):
    rig = Rig(start_from=start_from)
    rig.send([{"items": ["a"]}])
    rig.now_ms += 60_000
    rig.run([{"items": ["b"]}])
    rig.restart()
    rig.run([{"items": ["c"]}])
    rig.assert_holds(list(expected))


def test_a_slow_feed_grows_one_chunk():
    rig, feed = Rig(), sales(40)
    for sale in feed:
        rig.send([sale])
        rig.ingest.step()
    (chunk,) = rig.store.chunks(0, 0, 100)
    assert list(map(set, chunks.decode(chunk.data).baskets)) == list(map(set, items_of(feed)))


def test_logs_whose_opening_was_cut_short_are_still_announced(monkeypatch):
    rig, feed = Rig(), sales(10)
    rig.run()
    rig.store.__init__()

    def away(facts):
        monkeypatch.undo()
        raise UnavailableError

    monkeypatch.setattr(rig.store, "record_facts", away)
    rig.send(feed)
    rig.ingest.step()
    with pytest.raises(UnavailableError):
        rig.ingest.step()
    rig.run()
    rig.assert_holds(items_of(feed))


def test_a_count_window_goes_on_when_a_workers_wall_clock_is_behind():
    rig = Rig(window=5)
    rig.run(sales(10))
    rig.now_ms -= 60_000
    rig.restart()
    rig.run(later := sales(5, seed=1))
    rig.assert_holds(items_of(later))


def test_workers_that_store_at_the_same_moment_leave_a_count_window_full():
    rig = Rig(2, window=5)
    other = rig.new(Ingest)
    other.step()
    rig.run()
    rig.send(sales(20))
    other.step()
    rig.run()
    assert rig.window()["baskets"] == "5"


def test_state_of_a_later_format_is_refused_by_both_roles():
    rig = Rig()
    rig.store.record_facts({"format": "2"})
    for worker in rig.ingest, rig.miner:
        with pytest.raises(StateError, match="in format 2"):
            worker.step()
