"""Ask for memory before it is needed. A loop over scattered rows otherwise waits on each one."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from q_learning.compiled import rule

Arrays = tuple[np.ndarray, ...]

AHEAD = 12
"""How many states ahead of its use a row is first asked for."""


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading ``array[index]``. It has no other effect, even for an index out of range."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, to be kept in every cache, and as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, index), emit


@rule
def prefetch_rows(arrays: Arrays, states: np.ndarray, index: int, end: int) -> None:
    """Fetch the rows of the states after ``index``, in stages, as each address needs the last."""
    firsts, offsets, targets, chances, rewards = arrays
    prefetch(firsts, states[min(index + AHEAD, end - 1)])
    pair = firsts[states[min(index + 2 * AHEAD // 3, end - 1)]]
    prefetch(offsets, pair)
    prefetch(rewards, pair)
    entry = np.int64(offsets[firsts[states[min(index + AHEAD // 3, end - 1)]]])
    prefetch(targets, entry)
    prefetch(targets, entry + 11)
    prefetch(chances, entry)
    prefetch(chances, entry + 6)
    prefetch(chances, entry + 11)
