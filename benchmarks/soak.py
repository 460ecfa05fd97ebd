"""Memory over half an hour of a heavy, steady feed, as the window turns over and over."""

from contextlib import closing

import numpy as np

from benchmarks import data, processes, service
from benchmarks.rows import Figure, Row
from streamminer.adapters import connect_store
from streamminer.pipeline.state.status import read_status

_WINDOWS = 12
"""The first fills the window, and each of the others turns it over."""

_MOST_LAG_S = 30


def run(quick):
    rate, seconds = (10_000, 24) if quick else (40_000, 1_800)
    size = rate * seconds // _WINDOWS
    service.warm_up()
    pipeline, readings = service.Pipeline("soak"), []
    settings = {"window": service.window_of(size), "min_support": service.SUPPORT}
    with pipeline.running("run", **settings), closing(connect_store(pipeline.settings)) as store:
        pipeline.wait_for_members("ingest", 1)
        for number in pipeline.trade(0, rate, seconds):
            if number % rate == 0:
                end = read_status(store, "all", 0).get("window_end")
                lag_s = (number - (service.number_at(end) if end else 0)) / rate
                process_mb = processes.memory_mb(pipeline.processes[0].pid)
                readings.append((process_mb, pipeline.redis_mb(), lag_s))
        pipeline.wait_for_rules(rate * seconds - 1)
        peak = pipeline.peak_mb()
    pipeline.check(np.arange(rate * seconds - size, rate * seconds))

    # Rows are freed in steps and fits come and go, so each figure is the mean of two turnovers.
    turnovers = np.array(readings).reshape(_WINDOWS, -1, 3)
    early, late = turnovers[2:4].mean(axis=(0, 1)), turnovers[-2:].mean(axis=(0, 1))
    if (lag_s := turnovers[1:, :, 2].max()) > _MOST_LAG_S:
        raise RuntimeError(f"the pipeline fell {lag_s:.0f} s behind the feed")
    work = f"{seconds / 60:g} minutes at {rate:,} a second, window of {data.short(size)}"
    for at, what in enumerate(["`run`'s processes", "Redis"]):
        ours = Figure("streamminer", late[at], None if at else peak)
        before = Figure("turnovers 2 and 3", early[at])
        yield Row(f"{work}: {what}, turnovers 10 and 11", "MB", ours, before, 1 / 1.1)
