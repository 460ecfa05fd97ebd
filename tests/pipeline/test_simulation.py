"""Seeded schedules of workers and faults, after which everything must equal brute force."""

import random
from collections import Counter
from contextlib import suppress
from functools import cache

import pytest

from streamminer.adapters.memory.broker import MemoryConsumer
from streamminer.errors import UnavailableError
from streamminer.pipeline.fitter import Fitter
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.miner import Miner
from tests.pipeline import model, shop
from tests.pipeline.model import DAY, HOUR
from tests.pipeline.rig import LONG_AGO, Rig, backup, items_of


class Killed(BaseException):
    """Stands for kill -9."""


class Faulty:
    """A port that calls ``fault`` before and after each of its calls."""

    def __init__(self, port, fault):
        self._port, self._fault = port, fault

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            self._fault()
            if name == "publish":
                arguments = arguments[0], self._interrupted(*arguments)
            result = getattr(self._port, name)(*arguments, **keywords)
            if isinstance(result, MemoryConsumer):
                return Faulty(result, self._fault)
            # A consumer that fails has not moved its positions.
            self._fault(can_fail=name != "poll")
            return result

        return self._port.close if name == "close" else call

    def _interrupted(self, topic, records):
        records = list(records)
        self._port.publish(topic, records[: len(records) // 2])
        self._fault()
        return records[len(records) // 2 :]


class Simulation:
    def __init__(self, seed, partitions, **settings):
        self.rng = rng = random.Random(seed)
        self.partitions = partitions
        self.rig = Rig(partitions, **settings)
        self.fault_rate = rng.choice([0.005, 0.02, 0.05])
        self.feed, self.junk, self.ts, self.turns = [], 0, LONG_AGO, 0
        self.running = set()
        self.workers = [self.start(role) for role in (Ingest, Miner) * rng.randint(1, 2)]
        self.restore = backup(self.rig.store)

    def start(self, role):
        rig = self.rig
        return rig.new(role, Faulty(rig.broker, self.fault), Faulty(rig.store, self.fault))

    def fault(self, can_fail=True):
        if self.rng.random() < self.fault_rate:
            kind = self.rng.choice([Killed, UnavailableError, "pause"])
            if kind == "pause":
                for _ in range(4):
                    self.act()
            elif can_fail or kind is Killed:
                raise kind

    def act(self):
        self.rig.now_ms += 700
        chance = self.rng.random()
        if chance < 0.25:
            for _ in range(self.rng.randint(1, 12)):
                self.send()
        elif chance < 0.27 and not self.running:
            self.restore()
            self.restore = backup(self.rig.store)
        elif chance < 0.32:
            self.restore = backup(self.rig.store)
        else:
            self.step(self.rng.randrange(len(self.workers)))

    def send(self):
        rng = self.rng
        self.ts += rng.choice([0, 60, 300])
        message = {"store": rng.choice("xyz"), "id": rng.randrange(6), "ts": self.ts}
        message["ts"] -= rng.choice([0, 0, 0, 0, HOUR, DAY // 2])
        sale = {**message, "items": rng.sample("abcde", rng.randint(0, 4))}
        line = {**message, "item": rng.choice("abcde"), "quantity": rng.choice([1, 1, -1])}
        again = rng.choice([sale, *self.feed[-20:]])
        message = rng.choice([sale, sale, sale, line, again, {**message, "void": True}, b"junk"])
        self.junk += message == b"junk"
        self.feed += [] if message == b"junk" else [message]
        self.rig.send([message], rng.randrange(self.partitions))

    def step(self, at):
        if at in self.running:  # It is paused within a step.
            return
        self.running.add(at)
        worker = self.workers[at]
        try:
            with suppress(UnavailableError):
                worker.step()
        except Killed:
            worker.close()
            self.workers[at] = self.start(type(worker))
        self.running.remove(at)

    def is_over(self):
        self.turns += 1
        return self.turns > 100

    def play(self):
        """Act at random, and then let the workers catch up undisturbed."""
        while not self.is_over():
            self.act()
        self.fault_rate = 0
        for _ in range(6):
            self.rig.now_ms += 31_000
            for worker in self.workers:
                while worker.step():
                    pass
        self.rig.assert_adds_up()
        assert self.rig.rejections() == Counter(unreadable=self.junk)
        return self.rig, self.feed


class PlainSales(Simulation):
    """On one partition, these alone make a count window that does not depend on the batching."""

    def send(self):
        self.feed.append({"items": self.rng.sample("abcde", self.rng.randint(1, 4))})
        self.rig.send(self.feed[-1:])


class StockOut(Simulation):
    """Weeks of sales and voids, which open and close incidents."""

    FEED = shop.weeks()

    def send(self):
        self.feed += (part := self.FEED[len(self.feed) : len(self.feed) + 13])
        self.rig.send(part)

    def is_over(self):
        return len(self.feed) == len(self.FEED)


@cache
def undisturbed_alerts():
    rig = Rig(segment_by="store")
    rig.run(StockOut.FEED)
    assert shop.story(rig.broker.published["pos.drift"], "x") == shop.STORY
    return shop.alerts(rig.take("drift"))


@pytest.mark.parametrize("seed", range(3_000, 3_012))
def test_no_schedule_of_faults_loses_an_alert_or_feeds_a_basket_twice(seed, monkeypatch):
    monkeypatch.setattr(Fitter, "start", lambda *_: None)  # A thread would upset the schedule.
    rig, feed = StockOut(seed, partitions=1, segment_by="store", models=True).play()
    sent = shop.alerts(rig.take("drift"))
    assert sorted(sent, key=str) == sorted(undisturbed_alerts(), key=str)
    for segment in "all", "x", "y":
        shop.assert_sampled_once(rig.store, feed, segment)
        shop.assert_expired_once(rig.store, feed, 7 * DAY, segment)


@pytest.mark.parametrize("seed", range(30))
def test_no_schedule_of_faults_changes_a_time_window(seed):
    rig, feed = Simulation(seed, partitions=1 + seed % 4, window="3h").play()
    rig.assert_holds(model.time_window(feed, 3 * HOUR))


@pytest.mark.parametrize("seed", range(1_000, 1_015))
def test_no_schedule_of_faults_changes_a_stores_window(seed):
    rig, feed = Simulation(seed, partitions=2, window="3h", segment_by="store").play()
    for store in None, "x", "y", "z":
        rig.assert_holds(model.time_window(feed, 3 * HOUR, store), store or "all")


@pytest.mark.parametrize("seed", range(2_000, 2_015))
def test_no_schedule_of_faults_changes_a_count_window(seed):
    rig, feed = PlainSales(seed, partitions=1, window=30).play()
    rig.assert_holds(items_of(feed[-30:]))
