"""Progress on standard error: a bar on a terminal, and a line now and then elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger(__name__)

_LINE_EVERY_S = 10


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Give a function that takes how much is done, and the total if that was not yet known."""
    console, line_at_s = Console(stderr=True), time.monotonic() + _LINE_EVERY_S
    terminal = sys.stderr.isatty()
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not terminal
    ) as bar:
        task = bar.add_task(label, total=total)

        def report(done: int, total: int | None = total) -> None:
            nonlocal line_at_s
            bar.update(task, completed=done, total=total)
            if not terminal and time.monotonic() > line_at_s:
                line_at_s = time.monotonic() + _LINE_EVERY_S
                log.info("%s: %s of %s", label, f"{done:,}", f"{total:,}")

        yield report
