"""Running loops on threads until told to stop, and riding out servers that are away."""

import gc
import logging
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Protocol

from streamminer.errors import UnavailableError

log = logging.getLogger(__name__)

_STEP_S = 0.2
_LONGEST_PAUSE_S = 3.0
_SWITCH_INTERVAL_S = 0.001
_YOUNG_OBJECTS = 50_000


class Loop(Protocol):
    """A role of the running system."""

    def step(self, timeout_s: float) -> bool:
        """Do some work, waiting at most about this long for any to come."""

    def close(self) -> None: ...


def run_loops(loops: Mapping[str, Loop], stop: threading.Event) -> None:
    """Step each loop on its own thread until ``stop`` is set. If one fails, all stop."""
    _tune_interpreter()
    with ThreadPoolExecutor(len(loops)) as threads:
        running = [threads.submit(_drive, role, loop, stop) for role, loop in loops.items()]
        for each in running:
            each.result()


def _tune_interpreter() -> None:
    # The miner lets go of the interpreter at each kernel and each call to Redis, and beside a busy
    # ingest it waits a whole interval to get it back.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # A batch makes thousands of objects that are in no cycle. By default they set off collections
    # that go through every module's objects too.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)


def _drive(role: str, loop: Loop, stop: threading.Event) -> None:
    pause_s = 0.0
    try:
        with closing(loop):
            while not stop.wait(pause_s):
                try:
                    loop.step(_STEP_S)
                except UnavailableError as error:
                    if not pause_s:
                        log.warning("The %s is waiting for a server: %s", role, error)
                    pause_s = min(_LONGEST_PAUSE_S, 2 * pause_s + 0.1)
                else:
                    if pause_s:
                        log.info("The %s is running again.", role)
                    pause_s = 0.0
    finally:
        stop.set()
