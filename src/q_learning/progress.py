"""How long work reports on itself. The library prints nothing: it calls a callback."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Status:
    """Where a long task stands: ``done`` of ``total`` (None if unknown), counted in ``unit``."""

    task: str
    done: int
    total: int | None = None
    unit: str = "steps"
    figures: Mapping[str, float] = field(default_factory=dict)


Callback = Callable[[Status], bool | None]
"""Called several times a second. Returning True stops the task, which keeps what it has."""

on_compiling: list[Callable[[], None]] = []
"""Each is called when a kernel is about to be compiled, because the disk cache lacks it."""
