"""Seeded schedules of workers and faults, after which everything must equal brute force."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from streamminer.adapters.memory.broker import MemoryConsumer
from streamminer.errors import UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.miner import Miner
from tests.pipeline import model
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
        self.feed, self.junk, self.ts = [], 0, LONG_AGO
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

    def play(self):
        """Act at random, and then let the workers catch up undisturbed."""
        for _ in range(100):
            self.act()
        self.fault_rate = 0
        for _ in range(6):
            self.rig.now_ms += 31_000
            for worker in self.workers:
                worker.step()
        self.rig.assert_adds_up()
        assert self.rig.rejections() == Counter(unreadable=self.junk)
        return self.rig, self.feed


class PlainSales(Simulation):
    """On one partition, these alone make a count window that does not depend on the batching."""

    def send(self):
        self.feed.append({"items": self.rng.sample("abcde", self.rng.randint(1, 4))})
        self.rig.send(self.feed[-1:])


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
