"""How soon rules flow again after a miner is killed, and after a restart."""

import json
import time
import urllib.request
from contextlib import suppress
from functools import partial

import numpy as np

from benchmarks import data, processes, service
from benchmarks.rows import Figure, Row
from benchmarks.timing import timed
from tests.servers import free_port

_NEW_SALES = 1_000


def run(quick):
    size = 50_000 if quick else 1_000_000
    service.warm_up()
    pipeline, port = service.Pipeline("takeover"), free_port()
    sent = pipeline.load(service.sales(np.arange(size)))
    settings = {"window": service.window_of(size), "min_support": service.SUPPORT, "port": port}
    window = f"window of {data.short(size)}"

    with pipeline.running("ingest", "miner", "miner", **settings):
        pipeline.wait_for_members("miners", 2)
        pipeline.wait_for_rules(sent - 1)
        # A standby holds no window.
        active = max(pipeline.processes[1:], key=lambda each: processes.memory_mb(each.pid))
        pipeline.processes.remove(active)
        active.kill()
        active.wait()
        seconds, sent = timed(partial(_sell, pipeline, sent))
        ours = Figure("streamminer", seconds, pipeline.peak_mb())
        pipeline.stop()
    pipeline.check(np.arange(sent - size, sent))
    yield Row(f"`kill -9` of the miner to the standby's rules, {window}", "s", ours, max_value=15)

    for ending in "a stop", "`kill -9`":
        started = time.perf_counter()
        with pipeline.running("run", **settings):
            pipeline.wait_for(partial(_recommends, port), "a recommendation")
            serving = Figure("streamminer", time.perf_counter() - started)
            sent = _sell(pipeline, sent)
            publishing = Figure("streamminer", time.perf_counter() - started, pipeline.peak_mb())
        work = f"`run` after {ending}, {window}"
        yield Row(f"{work}: to a recommendation", "s", serving, max_value=10)
        yield Row(f"{work}: to a new sale's rules", "s", publishing, max_value=10)
    pipeline.check(np.arange(sent - size, sent))


def _sell(pipeline, sent):
    """Send a few more sales, wait for their rules, and give the number sent in all."""
    sent += pipeline.load(service.sales(np.arange(sent, sent + _NEW_SALES)))
    pipeline.wait_for_rules(sent - 1)
    return sent


def _recommends(port):
    time.sleep(0.02)
    url = f"http://127.0.0.1:{port}/v1/recommendations?item=BANANAS"
    with suppress(OSError), urllib.request.urlopen(url) as reply:
        return json.load(reply)["recommendations"]
    return False
