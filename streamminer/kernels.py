"""How hot loops are compiled, and how they share the cores.

Kernels release the GIL and run on plain threads. Numba's own ``parallel=True`` compiles several
times slower, and its default thread pools are unsafe either across threads or across a fork.
"""

import inspect
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from hashlib import sha256
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt32s = NDArray[np.uint32]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

signed = cast(Callable[[Any], int], np.int64)
"""Widens a number in a kernel, so that a subroutine is compiled for one type only."""

THREADS: int = numba.config.NUMBA_NUM_THREADS

log = logging.getLogger(__name__)


# Kernels borrow their arrays and allocate none. Without reference counting (`_nrt`), they compile
# much faster, and an inlined call costs nothing.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_NO_FOLDER = "No folder can hold compiled code: set NUMBA_CACHE_DIR."


class _Cache(FunctionCache):  # type: ignore[misc]
    """Compiled code on disk, in files that are named for all that went into it.

    Numba's own cache misses an edit to a file that a kernel imports from, and processes that save
    at once can be handed each other's code. To load, it wakes the compiler, which takes longer
    than most commands do.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._sources = _sources(function.__module__)  # Now, before an upgrade replaces them.

    def load_overload(self, signature: Any, context: Any) -> Any:
        saved = self._file(signature, context.codegen()).load(None)
        return saved and self._impl.rebuild(context, saved)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._impl.locator.ensure_cache_path()
            self._file(signature, compiled.codegen).save(None, self._impl.reduce(compiled))
        except OSError:
            _say_once(logging.WARNING, _NO_FOLDER)

    def _file(self, signature: Any, codegen: Any) -> Any:
        origin = f"{numba.__version__}{codegen.magic_tuple()}{signature}{self._sources}"
        name = f"{self._impl.filename_base}.{sha256(origin.encode()).hexdigest()[:16]}"
        return IndexDataCacheFile(self.cache_path, name, source_stamp=None)


@cache
def _sources(module: str) -> str:
    """The text of a module and of those that it imports from: all that its kernels can inline."""
    imported = re.findall(rf"^from ({__package__}\.\S+) import", _text(module), re.MULTILINE)
    inlined = (
        _sources(each) if "@subroutine\n" in _text(each) else _text(each) for each in imported
    )
    return _text(module) + "".join(inlined)


@cache
def _text(module: str) -> str:
    return inspect.getsource(sys.modules[module])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        _say_once(logging.WARNING, _NO_FOLDER)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def in_parallel(work: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    """Do ``work`` on every part at once, the first on the calling thread."""
    if not threading.main_thread().is_alive():  # The program is ending, and pools take no work.
        return list(map(work, parts))
    others = [_pool().submit(work, part) for part in parts[1:]]
    return [work(parts[0]), *(other.result() for other in others)]


def threads_for(steps: int) -> int:
    """How many threads pay for their waking on a job of about this many inner-loop steps."""
    return min(THREADS, 1 + steps // 30_000)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="streamminer")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(f"{__package__}."):
            _say_once(logging.INFO, "Compiling for this machine, once: it takes a few seconds.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
