"""Seeded schedules of workers and faults, after which everything must equal brute force."""

import json
from collections import Counter
from functools import cache

import pytest

from streamminer.pipeline.ingest import appender
from streamminer.pipeline.ingest import worker as ingest
from streamminer.pipeline.miner.fitter import Fitter
from streamminer.window import feed, rows
from tests.pipeline import model, shop
from tests.pipeline.model import DAY, HOUR
from tests.pipeline.rig import Rig, items_of, live
from tests.pipeline.simulation import KAFKA_FAULTS, REDIS_FAULTS, Simulation

SCHEDULES_A_CASE = 100


@pytest.fixture
def small(monkeypatch):
    """Make a few dozen messages fill many chunks, and leave the logs."""
    monkeypatch.setattr(appender, "FULL_CHUNK", 4)
    monkeypatch.setattr(ingest, "_LARGEST_BATCH", 8)
    monkeypatch.setattr(rows, "_BLOCK", 4)
    monkeypatch.setattr(feed, "_STRETCH", 2)
    monkeypatch.setattr(feed, "_SPARE_ROWS", 4)


def run_case(schedule, case):
    """Run a case's schedules, and name the seed of one that fails."""
    for seed in range(case * SCHEDULES_A_CASE, (case + 1) * SCHEDULES_A_CASE):
        try:
            schedule(seed)
        except BaseException as error:
            error.add_note(f"in {schedule.__name__}({seed})")
            raise


def assert_gaps_are_true(run):
    """Give the messages that must count, once gaps have been reported just where data was lost."""
    logged, gaps = run.in_logs(), run.rig.status()["gaps"]
    assert len(logged) == len(set(logged))
    missing = run.sent.keys() - {*logged} - run.trimmed
    assert not missing & run.in_kafka()
    # A topic that is gone cannot say what it held, and Kafka hears of a trim a moment later.
    forgot = any(map(run.happened.get, REDIS_FAULTS)) and run.trimmed - run.in_kafka()
    if missing or not (run.happened["create_again"] or forgot):
        assert bool(gaps) == bool(missing)
    assert live(run.rig.broker.scan("pos.status"))[b"all"]["gaps"] == gaps
    return [message for sent_ms, message in run.sent.items() if sent_ms not in missing]


def time_window(seed, faults=REDIS_FAULTS + KAFKA_FAULTS, **settings):
    run = Simulation(seed, faults, partitions=1 + seed % 3, window="2h", **settings).play()
    rig, kept = run.rig, assert_gaps_are_true(run)
    for store in [None, "x", "y"] if settings else [None]:
        rig.assert_holds(model.time_window(kept, 2 * HOUR, store), store or "all")
    assert rig.rejections() == Counter(unreadable=run.junk)
    return run


def faults_of_redis(seed):
    run = time_window(seed, (*REDIS_FAULTS, "add_partition"))
    # A miner's tallies can miss what was trimmed, if Redis lost its position and not the trim.
    if not (run.trimmed and {*run.happened} & {"roll_back", "flush"}) and not (
        {*run.happened} & {"roll_back_some", "flush_some"}
    ):
        run.rig.assert_adds_up()


def faults_of_kafka(seed):
    time_window(seed, KAFKA_FAULTS)


def faults_of_both(seed):
    time_window(seed)


def stores(seed):
    time_window(seed, segment_by="store")


class PlainSales(Simulation):
    """On one partition, these alone make a count window that does not depend on the batching."""

    def send(self):
        self.put({"items": self.rng.sample("abcd", self.rng.randint(1, 3))})

    def finish_feed(self):
        self.send()


def count_window(seed):
    run = PlainSales(seed, REDIS_FAULTS, partitions=1, window=12).play()
    run.rig.assert_holds(items_of(assert_gaps_are_true(run)[-12:]))


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("case", range(4))
@pytest.mark.parametrize(
    "schedule", [faults_of_redis, faults_of_kafka, faults_of_both, stores, count_window]
)
def test_no_schedule_of_faults_changes_a_window_or_hides_a_gap(schedule, case):
    run_case(schedule, case)


class StockOut(Simulation):
    """Weeks of sales and voids, which open and close incidents."""

    FEED = shop.weeks()
    upset_rate = 0.03

    def send(self):
        for message in self.FEED[len(self.sent) : len(self.sent) + 40]:
            self.put(message)

    def finish_feed(self):
        pass

    def is_over(self):
        return len(self.sent) == len(self.FEED)


@cache
def undisturbed_alerts():
    rig = Rig(segment_by="store")
    rig.run(StockOut.FEED)
    assert shop.story(rig.broker.published["pos.drift"], "x") == shop.STORY
    return shop.alerts(rig.take("drift"))


@pytest.mark.parametrize("seed", range(12))
def test_no_schedule_of_faults_loses_an_alert_or_feeds_a_basket_twice(seed, monkeypatch):
    monkeypatch.setattr(Fitter, "start", lambda *_: None)  # A thread would upset the schedule.
    settings = {"segment_by": "store", "drift_budget": None, "max_lead": 500, "models": True}
    faults = ("roll_back", "flush", "evict", "fill")
    run = StockOut(seed, faults, partitions=1, **settings).play()
    records = run.rig.take("drift")
    assert sorted(shop.alerts(records), key=str) == sorted(undisturbed_alerts(), key=str)
    if not run.happened["pause"]:  # Only a miner that wakes after its successor repeats one.
        assert len(records) == len(
            {(each.key, json.loads(each.value)["state"]) for each in records}
        )
    for segment in "all", "x", "y":
        shop.assert_sampled_once(run.rig.store, StockOut.FEED, segment)
        shop.assert_expired_once(run.rig.store, StockOut.FEED, 7 * DAY, segment)
