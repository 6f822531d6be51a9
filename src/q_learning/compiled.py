"""The two decorators behind all compiled code.

Numba keys its disk cache on a function's own file, so it would run stale code after a change to
a function called from another file. ``kernel`` puts a digest of those files in the cache's name.
"""

import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from q_learning.progress import on_compiling

Function = TypeVar("Function", bound=Callable[..., Any])

signed: Callable[[Any], Any] = np.int64  # compiled `int` leaves an unsigned number unsigned

_compiled_modules: set[str] = set()


def rule(function: Function) -> Function:
    """A small function that is plain Python when Python calls it, and inlined into a kernel.

    It must not allocate an array.
    """
    _compiled_modules.add(function.__module__)
    return register_jitable(forceinline=True, error_model="numpy", _nrt=False)(function)


def kernel(*, allocates: bool = True, **options: Any) -> Callable[[Function], Function]:
    """Compile a function on first use and cache it on disk. It releases the GIL.

    With ``allocates=False`` it counts no references, which a tight loop over arrays gains from.
    The caller of such a generator must then keep its arguments alive.
    """

    def decorate(function: Function) -> Function:
        _compiled_modules.add(function.__module__)
        # Each variant of a closure gets files of its own, which parallel processes cannot mix up.
        constants = repr([cell.cell_contents for cell in function.__closure__ or ()]).encode()
        function.__qualname__ += f"_{zlib.crc32(constants, _digest(function.__module__)):08x}"
        settings = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": allocates}
        return numba.njit(**settings | options)(function)

    return decorate


class _Announcer(event.Listener):
    def on_start(self, happening: Any) -> None:
        for announce in list(on_compiling):
            announce()

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@functools.cache
def _digest(name: str) -> int:
    """A checksum of a module's source and of the compiled modules that it imports names from."""
    module = sys.modules[name]
    sources = {getattr(value, "__module__", None) for value in vars(module).values()}
    others = [_digest(other) for other in sorted(_compiled_modules & sources - {name})]
    return zlib.crc32(Path(str(module.__file__)).read_bytes() + repr(others).encode())
