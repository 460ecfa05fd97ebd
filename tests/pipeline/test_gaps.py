"""What Kafka or Redis has lost is read again, or else is reported as a gap."""

import json

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.state.stored import read_incidents
from tests.pipeline import shop
from tests.pipeline.model import DAY, HOUR
from tests.pipeline.rig import INPUT, LONG_AGO, Rig, backup, items_of, live, sales
from tests.pipeline.test_recovery import run_in_parts


def assert_gaps(rig, caplog, gaps, lost=0):
    assert (rig.status()["gaps"], rig.status()["lost"]) == (gaps, lost)
    assert live(rig.broker.scan("pos.status"))[b"all"]["gaps"] == gaps
    assert [each.levelname for each in caplog.records].count("ERROR") == gaps


def test_what_retention_deleted_unread_is_reported_once_by_any_worker(caplog):
    rig, feed = Rig(2), sales(30)
    other = rig.new(Ingest)
    other.step()
    rig.run()
    rig.send(feed[:15], partition=0)
    rig.send(feed[15:], partition=1)
    for partition in 0, 1:
        rig.broker.delete_before(INPUT, partition, 10)
    while other.step():
        pass
    rig.settle()
    assert "Gap in pos.transactions partition 1: the window may lack 10 records" in caplog.text
    assert_gaps(rig, caplog, 2, lost=20)
    rig.assert_holds(items_of(feed[10:15] + feed[25:]))
    rig.assert_adds_up()


@pytest.mark.parametrize(("partitions", "size"), [(3, 6), (3, 90), (1, 6), (5, 90)])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_topic_that_is_created_again_is_read_from_its_start(caplog, partitions, size, restarted):
    rig, old, new = Rig(3), sales(30), sales(size, LONG_AGO + HOUR, seed=1)
    rig.run(old)
    rig.broker.resize(INPUT, partitions, anew=True)
    rig.send(new)
    if restarted:
        rig.restart()
    rig.settle()
    assert_gaps(rig, caplog, 3)
    rig.assert_holds(items_of(old + new))
    rig.assert_adds_up()
    assert rig.status()["lag"] == 0


def test_a_deleted_topic_is_waited_for():
    rig = Rig()
    rig.run(sales(5))
    del rig.broker._topics[INPUT]
    rig.now_ms += 3_000
    with pytest.raises(UnavailableError, match="once it is created again"):
        rig.ingest.step()
    with pytest.raises(StateError, match="does not exist"):
        Rig(input_topic="mistyped").ingest.step()


def test_rejections_name_kafkas_offsets_in_the_old_topic_and_in_the_new():
    rig, (ancient,) = Rig(), sales(1, LONG_AGO - 900 * DAY)
    rig.run(sales(10))
    rig.send([ancient])
    rig.ingest.step()
    rig.broker.resize(INPUT, 1, anew=True)
    rig.send([*sales(2, LONG_AGO + HOUR), b"junk", ancient])
    while rig.ingest.step():
        pass
    rig.settle()
    rejected = [(dict(each.headers)["offset"], each.value) for each in rig.take("rejected")]
    assert rejected == [(b"2", b"junk"), (b"10", b""), (b"3", json.dumps(ancient).encode())]


@pytest.mark.parametrize("size", [3, 30])
def test_a_truncated_partition_is_read_on_from_the_cut(caplog, size):
    rig, old, new = Rig(), sales(30), sales(size, LONG_AGO + HOUR, seed=1)
    rig.run(old)
    rig.broker.delete_from(INPUT, 0, 20)
    assert rig.ingest.step()  # Its consumer is out of range.
    rig.send(new)
    rig.settle()
    assert_gaps(rig, caplog, 1)
    rig.assert_holds(items_of(old + new))


def test_a_partition_that_is_cut_and_grows_again_while_no_ingest_runs_is_noticed(caplog):
    rig, old, new = Rig(2), sales(30), sales(30, LONG_AGO + HOUR, seed=1)
    rig.run(old, partition=1)
    rig.broker.delete_from(INPUT, 1, 20)
    rig.send(new, partition=1)
    rig.restart()
    rig.settle()
    assert_gaps(rig, caplog, 1)
    rig.assert_holds(items_of(old + new))


def test_a_record_without_any_time_is_not_taken_for_another_at_a_restart(caplog):
    rig = Rig()
    rig.broker._now_ms = lambda: -1
    rig.run([{"items": ["a"]}] * 100)
    rig.restart()
    rig.settle()
    assert_gaps(rig, caplog, 0)


def test_a_miner_names_what_it_refused_even_while_the_topic_is_deleted():
    rig = Rig()
    rig.run(sales(10))
    rig.send(sales(1, LONG_AGO - 900 * DAY))
    rig.ingest.step()
    del rig.broker._topics[INPUT]
    rig.now_ms += 3_000
    rig.miner.step()
    assert rig.rejections() == {"clock_behind": 1}


def test_a_truncation_of_records_that_were_not_yet_read_does_not_hold_up_the_clock(caplog):
    rig, feed = Rig(2), sales(30)
    rig.run(feed[:10])
    rig.store.note_end(0, 9, rig.store.head(0).source)
    rig.send(feed[10:], partition=1)
    rig.settle()
    assert_gaps(rig, caplog, 1, lost=4)
    rig.assert_holds(items_of(feed))


def test_added_partitions_are_read_from_their_start_whatever_start_from_says(caplog):
    rig, feed = Rig(start_from="latest"), sales(40)
    rig.run()
    rig.run(feed[:10])
    rig.broker.resize(INPUT, 3)
    rig.run(feed[10:])
    assert_gaps(rig, caplog, 0)
    rig.assert_holds(items_of(feed))


@pytest.mark.parametrize("deleted", [0, 15])
@pytest.mark.parametrize("restarted", [False, True])
def test_after_a_flush_a_pipeline_reads_again_from_where_it_started(caplog, deleted, restarted):
    rig, feed = Rig(start_from="latest"), sales(60)
    rig.send(feed[:10])
    rig.run()
    rig.run(feed[10:50])
    rig.store.__init__()
    rig.broker.delete_before(INPUT, 0, deleted)
    rig.send(feed[50:])
    if restarted:
        rig.restart()
    rig.settle()
    assert_gaps(rig, caplog, int(deleted > 0), lost=max(0, deleted - 10))
    rig.assert_holds(items_of(feed[max(10, deleted) :]))


def test_a_flush_is_no_gap_if_kafka_lacks_only_what_had_left_the_window(caplog):
    rig, feed = Rig(window="1h"), sales(4_000)
    run_in_parts(rig, feed)
    rig.settle()
    rig.store.__init__()
    rig.broker.delete_before(INPUT, 0, 900)
    rig.settle()
    assert_gaps(rig, caplog, 0)
    rig.assert_holds(items_of(feed[-60:]))


@pytest.mark.parametrize(
    ("hole", "deleted", "lacking"),
    [
        (slice(None), 0, (0, 0)),
        (slice(None), 250, (0, 250)),
        (slice(1, 2), 600, (0, 0)),
        (slice(1, 2), 700, (600, 700)),
        (slice(1, 2), 1_500, (600, 1_200)),
    ],
)
def test_a_hole_in_a_log_is_filled_with_what_kafka_still_has(caplog, hole, deleted, lacking):
    rig, feed, (start, end) = Rig(), sales(1_800), lacking
    run_in_parts(rig, [*feed, b"junk"], 600)
    del rig.store._logs[0][hole]
    rig.broker.delete_before(INPUT, 0, deleted)
    rig.restart()
    rig.settle()
    assert_gaps(rig, caplog, int(end > 0), lost=end - start)
    rig.assert_holds(items_of(feed[:start] + feed[end:]))
    assert (rig.status()["read"], len(rig.take("rejected"))) == (1_801, 1)


def test_a_miner_goes_on_from_a_mark_that_the_log_can_no_longer_reach():
    rig, feed = Rig(), sales(60)
    rig.run(feed[:20])
    head, log = rig.store.head(0), rig.store._logs[0].copy()
    rig.run(feed[20:50])
    rig.store._heads[0], rig.store._logs[0] = head, log
    rig.broker.resize(INPUT, 1, anew=True)
    rig.send(feed[50:])
    rig.settle()
    rig.assert_holds(items_of(feed[:20] + feed[50:]))


@pytest.mark.parametrize("log_lost", [False, True])
def test_a_log_that_neither_the_facts_nor_a_new_topic_name_is_not_forgotten(log_lost):
    rig, feed = Rig(), sales(30)
    rig.run(feed[:10])
    facts = rig.store.facts()
    rig.broker.resize(INPUT, 2)
    rig.run(feed[10:20], partition=1)
    rig.broker.resize(INPUT, 1, anew=True)
    rig.store._facts = facts
    if log_lost:
        del rig.store._heads[1], rig.store._logs[1], feed[10:20]
    else:
        del rig.store._segments["all"], rig.store._blobs["all", "mark"]
        rig.miner._tenure = None
    rig.send(feed[-10:])
    rig.settle()
    rig.settle()
    rig.assert_holds(items_of(feed))


X = [each for each in shop.weeks() if each["store"] == "x"]
OPEN = sum(each["ts"] <= shop.MONDAY + 29 * DAY for each in X)


def told(rig):
    """Give every record of the drift topic, repeats too."""
    alerts = [json.loads(record.value) for record in rig.broker.published["pos.drift"]]
    assert len({alert["id"] for alert in alerts}) == 1
    return [alert["state"] for alert in alerts]


@pytest.mark.parametrize("sent", [OPEN, len(X)], ids=["open", "closed"])
@pytest.mark.parametrize("fault", ["flush", "rollback"])
def test_an_incident_that_is_found_again_is_not_told_again(sent, fault):
    rig = Rig(drift_budget=0.01)
    rig.run(X[:100])
    restore = backup(rig.store) if fault == "rollback" else rig.store.__init__
    rig.run(X[100:sent])
    restore()
    rig.settle()
    assert len(read_incidents(rig.store, "all")) == 1
    rig.run(X[sent:])
    assert told(rig) == ["opened", "closed"]


def test_an_incident_whose_history_is_lost_is_closed():
    rig = Rig(drift_budget=0.01)
    rig.run(X[:OPEN])
    rig.store.__init__()
    rig.broker.delete_before(INPUT, 0, OPEN - 20)
    rig.settle()
    assert told(rig) == ["opened", "closed"]
    assert b"no longer followed" in rig.broker.published["pos.drift"][-1].value


def test_an_incident_that_is_found_again_under_another_id_keeps_its_first():
    rig = Rig(drift_budget=0.01)
    rig.run(X[:OPEN])
    # As if more history had shown it a day earlier.
    (record,) = rig.take("drift")
    earlier = json.loads(record.value) | {"id": "first", "at": "2025-02-02T00:00:00Z"}
    rig.broker.delete_before("pos.drift", 0, 1)
    rig.broker.publish("pos.drift", [record._replace(value=json.dumps(earlier).encode())])
    rig.store.__init__()
    rig.settle()
    assert told(rig) == ["opened"]
    rig.run(X[OPEN:])
    assert told(rig) == ["opened", "closed"]
