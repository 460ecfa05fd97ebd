"""CPU time for each basket of a segmented feed, by role, with 1, 2 and 4 workers and miners."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks import processes, service
from benchmarks.rows import Figure, Row, Skipped

_STORES = 60
_PARTITIONS = 12
_SUPPORT = 0.01
_ROUNDS = 3


class _Cost(NamedTuple):
    by_role_us: dict[str, float]
    peak_mb: float

    def total_us(self):
        return self.by_role_us["ingest"] + self.by_role_us["miner"]

    def figure(self, name):
        return Figure(name, self.total_us(), self.peak_mb)


def run(quick):
    size, burst = (120_000, 60_000) if quick else (600_000, 2_400_000)
    service.warm_up()
    counts = (1, 2) if quick else (1, 2, 4)
    setups = [{"count": count} for count in counts]
    setups.append({"count": 1, "stores": 0, "client": "confluent"})
    rounds = [
        [_measure(f"workers-{turn}-{at}", size, burst, **it) for at, it in enumerate(setups)]
        for turn in range(1 if quick else _ROUNDS)
    ]
    *segmented, plain = (min(runs, key=_Cost.total_us) for runs in zip(*rounds, strict=True))
    for count, cost in zip(counts, segmented, strict=True):
        work = f"{count} × ingest and {count} × miner, {_STORES} stores, CPU a basket"
        beside = (segmented[0].figure("1 of each"), 1 / 1.25) if count > 1 else ()
        yield Row(work, "µs", cost.figure("streamminer"), *beside)
        yield from _by_role(cost.by_role_us)
    work = "1 × ingest and 1 × miner, no segments, confluent, CPU a basket"
    yield Row(work, "µs", plain.figure("streamminer"))
    yield from _by_role(plain.by_role_us)


def _by_role(costs_us):
    for role in "ingest", "miner", "Redis", "Kafka":
        if role in costs_us:
            yield Row(f"the same: {role}", "µs", Figure("streamminer", costs_us[role]))
        else:
            yield Skipped(f"the same: {role}", "it runs in a container")


def _measure(name, size, burst, count, stores=_STORES, **settings):
    """Fill a window, and then give what each role spends on a basket of a burst that slides it."""
    pipeline = service.Pipeline(name, _PARTITIONS)
    commands = ["ingest", "miner"] * count
    settings |= {"window": service.window_of(size), "min_support": _SUPPORT}
    settings |= {"segment_by": "store"} if stores else {}
    pipeline.load(service.sales(np.arange(size), stores=_STORES))
    with pipeline.running(*commands, **settings):
        pipeline.wait_for_members("ingest", count)
        pipeline.wait_for_members("miners", count)
        pipeline.wait_for_rules(size - 1, stores)
        # Sent bit by bit, it would be a backlog for one worker and a trickle for four.
        with pipeline.withholding() as producer:
            pipeline.load(service.sales(np.arange(size, size + burst), stores=_STORES), producer)
            before = _cpu_s(pipeline, commands)
        pipeline.wait_for_rules(size + burst - 1, stores)
        after, peak = _cpu_s(pipeline, commands), pipeline.peak_mb()
    pipeline.check(np.arange(burst, size + burst), stores, _SUPPORT)
    return _Cost({role: 1e6 * (after[role] - before[role]) / burst for role in after}, peak)


def _cpu_s(pipeline, commands):
    info = pipeline.redis_info()
    kinds = ("sys", "user", "sys_children", "user_children")
    spent = Counter(Redis=sum(info[f"used_cpu_{kind}"] for kind in kinds))
    for command, process in zip(commands, pipeline.processes, strict=True):
        spent[command] += processes.cpu_s(process.pid)
    if kafka := processes.descendant_named("java"):
        spent["Kafka"] = processes.cpu_s(kafka)
    return spent
