"""Running a role in a child process, where it has an interpreter to itself."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from streamminer.cli.logs import log_crash
from streamminer.errors import StateError, StreamminerError
from streamminer.pipeline.pulse import Pulse

_SPAWN = multiprocessing.get_context("spawn")


class Child:
    """A loop that waits on a child process, and fails as that does."""

    def __init__(self, role: str, work: Callable[[Pulse], None], stop: threading.Event) -> None:
        """``work`` is pickled through a pipe, so no command line shows its settings."""
        self._stop = stop
        self.pulse: Pulse = _SPAWN.RawValue(Pulse)
        # A child that never gets as far as its loop has hung too.
        self.pulse.alive_s = time.monotonic()
        self._failure, theirs = _SPAWN.Pipe(duplex=False)
        self._process = _SPAWN.Process(target=_live, args=(work, self.pulse, theirs), name=role)
        # The child inherits this, so that Ctrl-C cannot break into its imports.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        with theirs:
            self._process.start()
        signal.signal(signal.SIGINT, handler)
        self.pid = self._process.pid or 0

    def step(self, timeout_s: float) -> bool:
        """Raise the child's error, if it has one. A child that is told to stop takes all along."""
        if not self._failure.poll(timeout_s):
            return False
        try:
            raise self._failure.recv()
        except EOFError:
            self._process.join()
        if (code := self._process.exitcode) and code != -signal.SIGTERM:
            cause = f"exit code {code}" if code > 0 else signal.Signals(-code).name
            raise StateError(f"the process of {self._process.name} ended with {cause}")
        self._stop.set()
        return False

    def close(self) -> None:
        """Ask the child to stop, and wait until it has."""
        self._process.terminate()
        self._process.join()
        self._failure.close()


def _live(
    work: Callable[[Pulse], None], pulse: Pulse, failure: "Connection[BaseException, None]"
) -> None:
    parent = multiprocessing.parent_process()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    try:
        work(pulse)
    except (StreamminerError, OSError, MemoryError) as error:
        failure.send(error)
    except Exception as error:
        log_crash(error)
        sys.exit(1)


def _end_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(1)
