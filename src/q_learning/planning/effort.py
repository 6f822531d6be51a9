"""How a solve spends its time: progress reports, compiled or plain loops, and threads."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from q_learning.progress import Callback, Status

Function = TypeVar("Function", bound=Callable[..., Any])

SMALL_STATES, SMALL_TRANSITIONS = 4096, 200_000
"""Up to these sizes NumPy and SciPy finish before a compiled loop would have loaded."""

REPORT_SECONDS = 0.1


class Stopped(Exception):
    """The callback asked to stop in the middle of a linear solve."""


@dataclass
class Effort:
    """The work that one solve has done so far, and whether its caller has asked it to stop."""

    callback: Callback | None = None
    iterations: int = 0
    stopped: bool = False
    strategies: list[str] = field(default_factory=list)
    _next_report: float = 0.0

    def use(self, strategy: str) -> None:
        if strategy not in self.strategies:
            self.strategies.append(strategy)

    def should_stop(self, total: int | None = None, **figures: float) -> bool:
        """Report, if a report is due."""
        if self.callback and not self.stopped and time.monotonic() >= self._next_report:
            status = Status("Solving", self.iterations, total, "iterations", figures)
            self.stopped = bool(self.callback(status))
            self._next_report = time.monotonic() + REPORT_SECONDS
        return self.stopped

    def check(self) -> None:
        if self.should_stop():
            raise Stopped


def is_small(n_states: int, n_transitions: int) -> bool:
    return n_states <= SMALL_STATES and n_transitions <= SMALL_TRANSITIONS


def loop_for(small: bool, function: Function) -> Function:
    """A loop over arrays: as plain Python for a small job, and compiled for a large one."""
    return function if small else _compiled(function)


@functools.cache
def _compiled(function: Any) -> Any:
    from q_learning.compiled import kernel

    return kernel(allocates=False)(function)
