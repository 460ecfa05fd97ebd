"""Loops on their threads."""

import threading

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline.service import run_loops


class Scripted:
    """A loop that raises these errors in turn, and then idles."""

    def __init__(self, stop, *errors):
        self.errors, self.closed, self._stop = list(errors), False, stop

    def step(self, timeout_s):
        if self.errors:
            raise self.errors.pop(0)
        return self._stop.wait(timeout_s)

    def close(self):
        self.closed = True


def test_a_loop_rides_out_an_outage_and_a_lasting_error_stops_them_all(caplog):
    stop, away = threading.Event(), UnavailableError("Redis is away")
    loops = {"miner": Scripted(stop), "ingest": Scripted(stop, away, away, StateError("refused"))}
    with pytest.raises(StateError, match="refused"):
        run_loops(loops, stop)
    assert caplog.text.count("The ingest is waiting for a server: Redis is away") == 1
    assert [loop.closed for loop in loops.values()] == [True, True]
