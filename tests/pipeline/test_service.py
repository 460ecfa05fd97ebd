"""Loops on their threads."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from streamminer.errors import StateError, UnavailableError
from streamminer.pipeline import pulse, service
from streamminer.pipeline.pulse import Outage, Pulse
from streamminer.pipeline.service import run_loops
from streamminer.web.health import Health
from tests.pipeline.rig import Rig
from tests.servers import wait_until

AWAY = UnavailableError("Redis is away")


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


class Deadlocked(Scripted):
    def step(self, timeout_s):
        return self._stop.wait()


class Computing(Scripted):
    def step(self, timeout_s):
        while not self._stop.is_set():
            sum(range(1_000))


class Waiting(Scripted):
    def step(self, timeout_s):
        raise AWAY


@contextmanager
def running(**kinds):
    stop, pulses = threading.Event(), {role: Pulse() for role in kinds}
    loops = {role: kind(stop) for role, kind in kinds.items()}
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run_loops, loops, stop, pulses)
        try:
            yield Health(pulses, {})
        finally:
            stop.set()
        outcome.result()


def fail(*_):
    raise AWAY


def test_a_loop_rides_out_an_outage_and_a_lasting_error_stops_them_all(caplog):
    stop = threading.Event()
    loops = {"miner": Scripted(stop), "ingest": Scripted(stop, AWAY, AWAY, StateError("refused"))}
    with pytest.raises(StateError, match="refused"):
        run_loops(loops, stop)
    assert caplog.text.count("The ingest is waiting for a server: Redis is away") == 1
    assert [loop.closed for loop in loops.values()] == [True, True]


def test_only_a_step_that_neither_ends_nor_computes_has_hung(monkeypatch, caplog):
    monkeypatch.setattr(pulse, "PATIENCE_S", 1.0)
    monkeypatch.setattr(service, "_WATCH_EVERY_S", 0.1)
    monkeypatch.setattr(service, "_LONGEST_PAUSE_S", 0.1)
    with running(rerun=Computing, outage=Waiting, idle=Scripted, stuck=Deadlocked) as health:
        wait_until(lambda: "has hung" in caplog.text)
        began_s = health.pulses["stuck"].alive_s
        wait_until(lambda: time.monotonic() > began_s + 1.5 * pulse.PATIENCE_S)
        assert health.answer("/healthz") == (503, b"stuck has hung\n")
        unready = b"rerun is not ready\noutage is not ready\nstuck has hung\n"
        assert health.answer("/readyz") == (503, unready)
        assert health.pulses["rerun"].busy_s > 10 * health.pulses["stuck"].busy_s
        assert health.pulses["outage"].errors > health.pulses["idle"].errors == 0
    [message] = [each for each in caplog.messages if "hung" in each]
    assert message.startswith("The stuck has hung, at:")
    assert "return self._stop.wait()" in message


def test_an_outage_is_told_each_minute_and_ends_only_when_redis_is_back(monkeypatch, caplog):
    caplog.set_level("INFO", "streamminer.pipeline.pulse")
    rig, outage = Rig(), Outage("ingest")
    rig.run()

    def step_for(length_s):
        for _ in range(5 * length_s):
            rig.now_ms += 200
            try:
                rig.ingest.step()
                outage.answered(rig.now_ms / 1_000)
            except UnavailableError as error:
                outage.failed(error, rig.now_ms / 1_000)

    with monkeypatch.context() as away:
        for call in ("facts", "head"):
            away.setattr(rig.store, call, fail)
        step_for(150)
    assert not outage.over
    told = ["is waiting", "has waited", "has waited"]
    assert [" ".join(each.split()[2:4]) for each in caplog.messages] == told
    step_for(10)
    assert outage.over
    assert caplog.messages[3].startswith("The ingest is running again, after 1")
