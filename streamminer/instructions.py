"""Processor instructions that Numba has no name for. LLVM supplies each on every platform."""

import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from streamminer.kernels import Words

LINE_WORDS = 8
"""The words of a cache line. Bitmaps are padded to whole lines, so loops have no remainder."""

LANES = 32
"""How many elements ``copy_to_zero`` reads and writes. Its arrays need this much padding."""


def aligned_words(*shape: int) -> Words:
    """Allocate words from the start of a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + LINE_WORDS, np.uint64)
    return spare[-spare.ctypes.data // 8 % LINE_WORDS :][:size].reshape(shape)


def _instruction(lower: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(lower))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _load(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    shape = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


@_instruction
def common_bits(_: Any, first: Any, second: Any, words: Any) -> Any:
    """Count the bits that two bitmaps share. Their length is a multiple of ``LINE_WORDS``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        line = ir.VectorType(word, LINE_WORDS)
        total = cgutils.alloca_once_value(builder, line(None))
        with cgutils.for_range_slice(builder, word(0), args[2], word(LINE_WORDS)) as (at, _):
            starts = (_address(context, builder, signature.args[i], args[i], at) for i in (0, 1))
            both = builder.and_(*(_load(builder, start, line) for start in starts))
            counts = _call(builder, f"llvm.ctpop.v{LINE_WORDS}i64", line, both)
            builder.store(builder.add(builder.load(total), counts), total)
        return _call(builder, f"llvm.vector.reduce.add.v{LINE_WORDS}i64", word, builder.load(total))

    return numba.int64(first, second, numba.int64), emit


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
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit


@_instruction
def copy_to_zero(_: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy ``LANES`` elements, and return the place of the first zero among them, or ``LANES``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        read = _address(context, builder, signature.args[0], *args[:2])
        write = _address(context, builder, signature.args[2], *args[2:])
        vector = ir.VectorType(context.get_data_type(source.dtype), LANES)
        lanes = _load(builder, read, vector)
        builder.store(lanes, builder.bitcast(write, vector.as_pointer()), align=1)
        zeros = builder.bitcast(builder.icmp_unsigned("==", lanes, vector(None)), ir.IntType(LANES))
        return builder.zext(builder.cttz(zeros, cgutils.false_bit), ir.IntType(64))

    return numba.int64(source, numba.int64, target, numba.int64), emit
