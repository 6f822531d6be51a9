"""Run compiled loops on every core.

Threads live only as long as one call, so a process may fork afterwards or solve from several
threads at once. Each state is computed by one thread from inputs that no thread writes, so the
number of cores never changes a result.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba

TRANSITIONS_A_THREAD = 200_000


def cores() -> int:
    """The cores that this process may use, unless ``NUMBA_NUM_THREADS`` names fewer."""
    return numba.config.NUMBA_NUM_THREADS


def over_states(loop: Callable[..., Any], n_states: int, size: int, *arguments: Any) -> list[Any]:
    """The results of ``loop(first, last, *arguments)`` on shares of ``size`` transitions."""
    threads = max(1, min(cores(), size // TRANSITIONS_A_THREAD))
    if threads == 1:
        return [loop(0, n_states, *arguments)]
    own, *others = pairwise(n_states * share // threads for share in range(threads + 1))
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(loop, *span, *arguments) for span in others]
        return [loop(*own, *arguments), *(future.result() for future in futures)]


def one_ahead(make: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """``map(make, items)``, with a second core making the next while the caller uses one."""
    if cores() == 1:
        yield from map(make, items)
        return
    with ThreadPoolExecutor(1) as pool:
        made = make(items[0])
        for item in items[1:]:
            coming = pool.submit(make, item)
            yield made
            made = coming.result()
    yield made
