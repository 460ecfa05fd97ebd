"""Running loops on threads until told to stop, and riding out servers that are away."""

import gc
import logging
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar
from typing import Protocol

from streamminer.errors import UnavailableError
from streamminer.pipeline.pulse import Outage, Pulse

log = logging.getLogger(__name__)

ROLE = ContextVar[str]("role")
"""The name of the loop that this thread runs."""

_STEP_S = 0.2
_LONGEST_PAUSE_S = 3.0
_WATCH_EVERY_S = 5.0
# A thread that only wakes to look at a lock again uses less of a core than this.
_WORKING_SHARE = 0.01
_SWITCH_INTERVAL_S = 0.001
_YOUNG_OBJECTS = 50_000


class Loop(Protocol):
    """A role of the running system."""

    def step(self, timeout_s: float) -> bool:
        """Do some work, waiting at most about this long for any to come."""

    def close(self) -> None: ...


def run_loops(
    loops: Mapping[str, Loop], stop: threading.Event, pulses: Mapping[str, Pulse] | None = None
) -> None:
    """Step each loop on its own thread until ``stop`` is set. If one fails, all stop."""
    _tune_interpreter()
    drivers = [_Driver(role, (pulses or {}).get(role, Pulse())) for role in loops]
    with ThreadPoolExecutor(len(loops)) as threads:
        running = [threads.submit(each.drive, loops[each.role], stop) for each in drivers]
        while not stop.wait(_WATCH_EVERY_S):
            for each in drivers:
                each.watch()
        for outcome in running:
            outcome.result()


def _tune_interpreter() -> None:
    # The miner lets go of the interpreter at each kernel and each call to Redis, and beside a busy
    # API it waits a whole interval to get it back.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # A batch makes thousands of objects that are in no cycle. By default they set off collections
    # that go through every module's objects too.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)


class _Driver:
    """Steps one loop, and keeps its pulse."""

    def __init__(self, role: str, pulse: Pulse) -> None:
        self.role, self._pulse = role, pulse
        self._thread: int | None = None
        self._was_hung = False

    def drive(self, loop: Loop, stop: threading.Event) -> None:
        ROLE.set(self.role)
        pulse, outage, pause_s = self._pulse, Outage(self.role), 0.0
        self._thread, pulse.alive_s = threading.get_ident(), time.monotonic()
        try:
            with closing(loop):
                while not stop.wait(pause_s):
                    try:
                        loop.step(_STEP_S)
                    except UnavailableError as error:
                        outage.failed(error, time.monotonic())
                        pause_s = min(_LONGEST_PAUSE_S, 2 * pause_s + 0.1)
                        pulse.errors += 1
                    else:
                        outage.answered(time.monotonic())
                        pause_s = 0.0
                    pulse.steps += 1
                    pulse.ready, pulse.alive_s = outage.over, time.monotonic()
        finally:
            stop.set()

    def watch(self) -> None:
        """Take a step that still computes as alive, and log where one that does not is stuck."""
        if self._thread is None:
            return
        pulse = self._pulse
        busy_s = _processor_s(self._thread)
        if busy_s - pulse.busy_s > _WORKING_SHARE * _WATCH_EVERY_S:
            pulse.alive_s = time.monotonic()
        pulse.busy_s = busy_s
        if (hung := pulse.hung) and not self._was_hung:
            stack = "".join(traceback.format_stack(sys._current_frames()[self._thread]))
            log.error("The %s has hung, at:\n%s", self.role, stack.rstrip())
        self._was_hung = hung


def _processor_s(thread: int) -> float:
    if sys.platform != "linux":  # Elsewhere, a thread cannot read another's clock.
        return time.process_time()
    return time.clock_gettime(time.pthread_getcpuclockid(thread))
