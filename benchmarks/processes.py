"""What a process and all its descendants use, as Linux counts it."""

import os
import re
from contextlib import suppress
from pathlib import Path


def family(pid):
    """Give a process's id, and those of its living descendants."""
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # Threads come and go.
            children += map(int, (thread / "children").read_text().split())
    return [pid, *(each for child in children for each in family(child))]


def memory_mb(pid, field="VmRSS"):
    """Add up a family's resident memory or, with ``VmHWM``, each one's peak."""
    statuses = "".join(Path(f"/proc/{each}/status").read_text() for each in family(pid))
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", statuses))) * 1.024e-3


def cpu_s(pid):
    """Add up a family's user and system time, with that of children that have ended."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2] for each in family(pid))
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


def descendant_named(name):
    """Find a program among this process's descendants. One in a container is not."""
    own = family(os.getpid())
    return next((pid for pid in own if Path(f"/proc/{pid}/comm").read_text().strip() == name), None)
