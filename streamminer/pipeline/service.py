"""Running loops on threads until told to stop, and riding out servers that are away."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Protocol

from streamminer.errors import UnavailableError

log = logging.getLogger(__name__)

_STEP_S = 0.2
_LONGEST_PAUSE_S = 3.0


class Loop(Protocol):
    """A role of the running system."""

    def step(self, timeout_s: float) -> bool:
        """Do some work, waiting at most about this long for any to come."""

    def close(self) -> None: ...


def run_loops(loops: Mapping[str, Loop], stop: threading.Event) -> None:
    """Step each loop on its own thread until ``stop`` is set. If one fails, all stop."""
    with ThreadPoolExecutor(len(loops)) as threads:
        running = [threads.submit(_drive, role, loop, stop) for role, loop in loops.items()]
        for each in running:
            each.result()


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
