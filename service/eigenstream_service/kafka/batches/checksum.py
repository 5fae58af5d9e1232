"""CRC-32C of every batch in a fetch.

The crc32c package is the faster on large batches, but costs a Python call for each. A producer with no linger
sends tens of thousands to a fetch, so those go through one compiled loop on the CPU's own instruction.
"""

from functools import cache
from typing import Any

import numpy as np
from crc32c import crc32c
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from eigenstream._compiled.jit import kernel
from eigenstream_service.kafka.batches.layout import CHECKSUMMED_FROM, Bytes, Column

_SMALL_BATCH = 8192
MANY_BATCHES = 64


def checksums(data: Bytes, bounds: Column) -> Column:
    """One checksum for each of the n batches between `bounds` (n + 1,)."""
    count = len(bounds) - 1
    if count >= MANY_BATCHES and bounds[-1] < count * _SMALL_BATCH and _has_instruction():
        sums = np.empty(count, np.int64)
        _sum_batches(data, bounds, CHECKSUMMED_FROM, sums)
        return sums
    view = data.data
    spans = zip((bounds[:-1] + CHECKSUMMED_FROM).tolist(), bounds[1:].tolist(), strict=True)
    return np.array([crc32c(view[start:end]) for start, end in spans], np.int64)


@cache
def _has_instruction() -> bool:
    """Whether Numba compiles for SSE 4.2, which NUMBA_CPU_NAME can rule out on a CPU that has it."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+sse4.2" in features.split(",")


def _instruction(state_bits: int, data_bits: int) -> Any:
    """A compiled function (crc, data, at) that folds `data_bits` at `data[at]` into the crc."""
    state, word = ir.IntType(state_bits), ir.IntType(data_bits)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        crc, data, at = arguments
        first = context.make_array(signature.args[1])(context, builder, data).data
        loaded = builder.load(builder.bitcast(builder.gep(first, [at]), word.as_pointer()), align=1)
        name = f"llvm.x86.sse42.crc32.{state_bits}.{data_bits}"
        function = get_or_insert_function(builder.module, ir.FunctionType(state, [state, word]), name)
        return builder.zext(builder.call(function, [builder.trunc(crc, state), loaded]), ir.IntType(64))

    return intrinsic(lambda _, crc, data, at: (types.int64(types.int64, data, types.int64), generate))


_fold_word, _fold_byte = _instruction(64, 64), _instruction(32, 8)


@kernel()
def _sum_batches(data: Bytes, bounds: Column, skip: int, sums: Column) -> None:
    for batch in range(len(sums)):
        at, end = bounds[batch] + skip, bounds[batch + 1]
        crc = 0xFFFF_FFFF
        while at + 8 <= end:
            crc = _fold_word(crc, data, at)
            at += 8
        while at < end:
            crc = _fold_byte(crc, data, at)
            at += 1
        sums[batch] = crc ^ 0xFFFF_FFFF
