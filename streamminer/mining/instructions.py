"""Processor instructions that Numba has no name for. LLVM supplies each on every platform."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
"""How many elements ``copy_to_zero`` reads and writes. Its arrays need this much padding."""


def _instruction(lower: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(lower))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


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
        address = _address(context, builder, signature.args[0], *args[:2])
        return builder.atomic_rmw("add", address, args[2], "monotonic")

    return numba.int64(counters, numba.int64, numba.int64), emit


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading ``array[index]`` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = _address(context, builder, signature.args[0], *args)
        address = builder.bitcast(element, cgutils.voidptr_t)
        read, keep, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, data])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit


@_instruction
def copy_to_zero(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy ``LANES`` elements, and return the place of the first zero among them, or ``LANES``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        read = _address(context, builder, signature.args[0], *args[:2])
        write = _address(context, builder, signature.args[2], *args[2:])
        vector = ir.VectorType(context.get_data_type(source.dtype), LANES)
        lanes = builder.load(builder.bitcast(read, vector.as_pointer()), align=1)
        builder.store(lanes, builder.bitcast(write, vector.as_pointer()), align=1)
        zeros = builder.bitcast(builder.icmp_unsigned("==", lanes, vector(None)), ir.IntType(LANES))
        return builder.zext(builder.cttz(zeros, cgutils.false_bit), ir.IntType(64))

    return numba.int64(source, numba.int64, target, numba.int64), emit
