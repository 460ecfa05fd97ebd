"""How hot loops are compiled, and how they share the cores.

Kernels release the GIL and run on plain threads. Numba's own ``parallel=True`` compiles several
times slower, and its default thread pools are unsafe either across threads or across a fork.
"""

import logging
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

THREADS: int = numba.config.NUMBA_NUM_THREADS

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say_once(logging.WARNING, "No folder can hold compiled code: set NUMBA_CACHE_DIR.")
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It borrows its arrays and allocates none.

    Without reference counting, a call costs nothing once inlined, and compiles much faster.
    """
    options = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Function, register_jitable(**options, no_cfunc_wrapper=True)(function))


def in_parallel(work: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    """Do ``work`` on every part at once, the first on the calling thread."""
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


def _instruction(lower: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(lower))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


@_instruction
def popcount(_: Any, word: Any) -> Any:
    """Count the set bits of a 64-bit word."""
    return numba.int64(numba.uint64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@_instruction
def highest_bit(_: Any, word: Any) -> Any:
    """Find the highest set bit of a 64-bit word that is not zero."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.true_bit))

    return numba.int64(numba.uint64), emit


@_instruction
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to a 64-bit counter that threads share, and return what it held before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.atomic_rmw("add", address, args[2], "monotonic")

    return numba.int64(counters, numba.int64, numba.int64), emit


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading ``array[index]`` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        read, keep, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, data])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit
