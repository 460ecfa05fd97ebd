"""A seeded schedule of workers and faults, on a feed so small that thousands of them can run."""

import copy
import random
from collections import Counter
from contextlib import suppress

from streamminer.adapters.memory.broker import MemoryConsumer
from streamminer.errors import UnavailableError
from streamminer.pipeline.ingest import Ingest
from streamminer.pipeline.miner import Miner
from streamminer.pipeline.state import chunks
from streamminer.pipeline.state.progress import read_progress
from tests.pipeline.model import HOUR
from tests.pipeline.rig import INPUT, LONG_AGO, Rig, kill, member_of

REDIS_FAULTS = ("roll_back", "roll_back_some", "flush", "flush_some", "evict", "fill")
KAFKA_FAULTS = ("add_partition", "expire", "create_again")


class Killed(BaseException):
    """Stands for kill -9."""


class Faulty:
    """A port that calls ``fault`` before and after each of its calls, and within a publish."""

    def __init__(self, port, fault):
        self.port, self._fault = port, fault

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            self._fault(name, keywords)
            if name == "publish":
                arguments = arguments[0], self._interrupted(*arguments)
            result = getattr(self.port, name)(*arguments, **keywords)
            if isinstance(result, MemoryConsumer):
                return Faulty(result, self._fault)
            self._fault(f"after {name}")
            return result

        return self.port.close if name == "close" else call

    def _interrupted(self, topic, records):
        records = list(records)
        self.port.publish(topic, records[: len(records) // 2])
        self._fault("within publish")
        return records[len(records) // 2 :]


def by_tag(store):
    """Copy a store's state, split as a cluster splits it."""
    tags = {"facts": (dict(store._facts), set(store._names))}
    tags |= {at: (head, store._logs[at].copy()) for at, head in store._heads.items()}
    for name, token in store._tokens.items():
        blobs = {key: dict(shelf) for key, shelf in store._blobs.items() if key[0] == name}
        tags[name,] = token, copy.deepcopy(store._segments.get(name)), blobs
    return tags


def put_back(store, tags):
    store.erase(0, ())
    for tag, state in tags.items():
        if tag == "facts":
            store._facts, store._names = state
        elif isinstance(tag, int):
            store._heads[tag], store._logs[tag] = state
        else:
            store._tokens[tag[0]], segment, blobs = state
            store._segments |= {tag[0]: segment} if segment else {}
            store._blobs |= blobs


class Simulation:
    """Any call of any worker may fail, lose its reply, be its last, or be paused for a while."""

    turns, upset_rate = 24, 0.12

    def __init__(self, seed, faults, partitions, **settings):
        self.rng = rng = random.Random(seed)
        self.faults, self.happened = faults, Counter()
        settings = {"max_lead": rng.choice([6, 30, 10_000]), "drift_budget": 0} | settings
        self.rig = rig = Rig(partitions, **settings)
        self.fault_rate = rng.choice([0.003, 0.01, 0.03])
        self.sent, self.junk, self.ts = {}, 0, LONG_AGO
        self.trimmed, self.running, self.current, self.full_turns = set(), set(), None, 0
        self.workers = [self.start(role) for role in (Ingest, Miner) * rng.randint(1, 2)]
        self.replica = by_tag(rig.store)
        self._trim, rig.store.trim = rig.store.trim, self.trim

    def play(self):
        """Act at random, and then let the workers catch up undisturbed."""
        while not self.is_over():
            self.act()
        self.fault_rate = self.full_turns = 0
        if self.rng.random() < 0.2:
            self.depose_a_miner()
        self.finish_feed()
        for _ in range(200):
            self.rig.now_ms += 4_000_000  # Every periodic check is due.
            before = self.outcome()
            busy = list(map(self.step, range(len(self.workers))))
            if not any(busy) and self.outcome() == before and self.is_published():
                return self
        raise AssertionError("the workers never come to rest")

    def is_over(self):
        self.turns -= 1
        return self.turns < 0

    def outcome(self):
        store = self.rig.store
        windows = {name: each.window for name, each in store._segments.items()}
        reports = [(each.cursors, each.awaited) for each in read_progress(store.facts()).values()]
        return [head[:3] for head in store._heads.values()], windows, reports

    def is_published(self):
        tenures = [each._tenure for each in self.workers if isinstance(each, Miner)]
        return any(tenures) and all(it.is_mining and not it.lost_shards for it in tenures if it)

    def act(self):
        self.rig.now_ms += 900
        self.full_turns = max(0, self.full_turns - 1)
        chance = self.rng.random()
        if chance < 0.25:
            for _ in range(self.rng.randint(1, 10)):
                self.send()
        elif chance < 0.25 + self.upset_rate and self.has_started():
            self.happened[fault := self.rng.choice(self.faults)] += 1
            getattr(self, fault)()
        elif chance < 0.4:
            self.replica = by_tag(self.rig.store)
        else:
            at = self.rng.randrange(len(self.workers))
            self.step(at)
            self.step((at + 1) % len(self.workers))

    def has_started(self):
        """What Kafka loses before a pipeline has first looked at it is no gap."""
        broker = self.rig.broker
        return "pos.control" in broker._topics and any(broker.scan("pos.control"))

    # The workers

    def start(self, role):
        rig = self.rig
        return rig.new(role, Faulty(rig.broker, self.fault), Faulty(rig.store, self.fault))

    def step(self, at):
        if at in self.running:  # It is paused within a step.
            return True
        self.running.add(at)
        outer, self.current = self.current, self.workers[at]
        busy = True
        try:
            with suppress(UnavailableError):
                busy = self.current.step()
        except Killed:
            kill(self.current)
            self.workers[at] = self.start(type(self.current))
        self.current = outer
        self.running.remove(at)
        return busy

    def fault(self, call, keywords=()):
        if call == "append" and self.full_turns and not keywords["urgent"]:
            raise UnavailableError
        # Publishing is rare among the calls, and is where a pause does most harm.
        if self.rng.random() < self.fault_rate * (3 if "publish" in call else 1):
            kind = self.rng.choice([Killed, UnavailableError, "pause"])
            self.happened[kind] += 1
            if kind == "pause":
                self.pause(can_expel="poll" not in call)
            elif kind is Killed or call != "after poll":  # A poll that fails has not moved.
                raise kind

    def pause(self, can_expel):
        """Let the others act. The group may go on without this worker, which may wake to die."""
        if len(self.running) > 2:
            return
        worker = self.current
        member = member_of(worker)
        if expelled := member and can_expel and not self.is_polling(member):
            member.close()
        for _ in range(4):
            self.act()
        if expelled:
            port = member.port
            with port._topic.changed:
                port._topic.groups[port._group].append(port)
                port._topic.rebalance(port._group)
        if self.rng.random() < 0.3:
            worker._store._fault = self.die

    def is_polling(self, member):
        return member.port._topic.changed._is_owned()

    def die(self, *_):
        raise Killed

    def depose_a_miner(self):
        """Have one send its rules after its successor's, and die, with no takeover to follow."""
        miner, port = self.workers[1], self.workers[1]._publisher._broker

        def go_on():
            self.send()
            for other in [*range(len(self.workers))] * 3:
                self.rig.now_ms += 900
                self.step(other)

        def publish(topic, records):
            if (records := list(records)) and topic == "pos.rules":
                kill(miner)
                self.workers.append(self.start(Miner))
                go_on()
                port.port.publish(topic, records)
                self.current = self.start(Ingest)  # A miner in its place would rebalance them all.
                raise Killed
            port.port.publish(topic, records)

        port.publish = publish
        go_on()
        del port.publish

    # The feed

    def send(self):
        rng = self.rng
        self.ts += rng.choice([0, 60, 2_400])
        ts = self.ts - rng.choice([0, 0, 0, 0, HOUR, 6 * HOUR])
        # An id is used within half an hour only, so nothing depends on what has been trimmed.
        message = {"store": rng.choice("xy"), "id": f"{ts // 1_800}-{rng.randrange(2)}", "ts": ts}
        sale = {**message, "items": rng.sample("abcd", rng.randint(0, 3))}
        line = {**message, "item": rng.choice("abcd"), "quantity": rng.choice([1, 1, -1])}
        again = rng.choice([sale, *list(self.sent.values())[-5:]])
        junk = sale if {"expire", "create_again"} & {*self.faults} else b"junk"
        self.put(rng.choice([sale, sale, sale, line, again, {**message, "void": True}, junk]))

    def finish_feed(self):
        """Whatever was lost, these are enough for a clock to start by."""
        for store in "xyx":
            self.put({"store": store, "ts": self.ts, "items": ["a", "b"]})

    def put(self, message):
        """Send a message. It is known from then on by its record's time, which no other has."""
        self.rig.send([message], self.rng.randrange(len(self.partitions)))
        self.junk += message == b"junk"
        if message != b"junk":
            self.sent[self.rig.now_ms] = message

    @property
    def partitions(self):
        return self.rig.broker._topics[INPUT].partitions

    def in_kafka(self):
        return {time_ms for partition in self.partitions for time_ms in partition._times_ms}

    def in_logs(self):
        every = (chunk for log in self.rig.store._logs.values() for chunk in log)
        return [time_ms for each in every for time_ms in chunks.decode(each.data)["sent_ms"]]

    def trim(self, partition, before):
        dropped = (each for each in self.rig.store._logs.get(partition, ()) if each.end <= before)
        for chunk in dropped:
            self.trimmed.update(chunks.decode(chunk.data)["sent_ms"].tolist())
        self._trim(partition, before)

    # The servers

    def roll_back(self):
        self.replace_tags(self.replica, share=1)

    def roll_back_some(self):
        self.replace_tags(self.replica, share=0.4)

    def flush(self):
        self.replace_tags({}, share=1)

    def flush_some(self):
        self.replace_tags({}, share=0.4)

    def replace_tags(self, older, share):
        now = by_tag(self.rig.store)
        tags = {tag: older.get(tag) if self.rng.random() < share else now[tag] for tag in now}
        put_back(self.rig.store, {tag: state for tag, state in tags.items() if state})
        self.replica = by_tag(self.rig.store)

    def evict(self):
        self.rig.store._logs.get(self.rng.randrange(len(self.partitions)), []).clear()

    def fill(self):
        self.full_turns = self.rng.randint(1, 10)

    def add_partition(self):
        self.rig.broker.resize(INPUT, len(self.partitions) + 1)

    def expire(self):
        partition = self.rng.choice(self.partitions)
        self.rig.broker.delete_before(INPUT, partition.number, self.rng.randint(0, partition.end))

    def create_again(self):
        self.rig.broker.resize(INPUT, self.rng.randint(1, 3), anew=True)
