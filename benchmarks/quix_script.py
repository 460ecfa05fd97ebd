"""Collect baskets into a window with Quix Streams: BROKER TOPIC GROUP BASKETS WINDOW_MS.

Prints baskets a second and peak megabytes. Changelog topics are off, and the last checkpoint is
not timed: both favour Quix Streams.
"""

import sys
import tempfile
import time

from quixstreams import Application
from quixstreams.dataframe.windows import Collect

from benchmarks.timing import peak_mb

address, topic, group, baskets, window_ms = sys.argv[1:]
times = []


def note(*_):
    times.append(time.perf_counter())
    if len(times) == int(baskets):
        app.stop()


def refuse(*_):
    raise RuntimeError("a basket was late, and was not collected")


with tempfile.TemporaryDirectory() as folder:
    app = Application(
        address,
        consumer_group=group,
        auto_offset_reset="earliest",
        state_dir=folder,
        use_changelog_topics=False,
        on_message_processed=note,
        loglevel="ERROR",
    )
    window = app.dataframe(app.topic(topic)).tumbling_window(int(window_ms), on_late=refuse)
    window.agg(baskets=Collect("items")).final()
    app.run()
print((len(times) - 1) / (times[-1] - times[0]), peak_mb())
