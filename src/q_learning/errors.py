"""The one error that bad input raises, and the checks that many modules share."""

import contextlib
import importlib.util
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the place; ``qlearn`` prints it and exits 2."""


class UnseenStateWarning(UserWarning):
    """A policy was asked to act in a state that it has learned nothing about."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, with the install command, unless the modules of an optional extra are present."""
    if not all(importlib.util.find_spec(module) for module in modules):
        raise InputError(
            f"{purpose} needs the {extra!r} extra. In the q_learning checkout, run: "
            f'pip install ".[{extra}]"'
        )


def require_deep(purpose: str) -> None:
    require_extra("deep", purpose, "jax", "equinox", "optax")


def require_memory(size: float, what: str, advice: str = "") -> None:
    """Refuse before allocating ``size`` bytes that this process cannot get."""
    if size < 2**27:
        return
    import psutil

    available = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            available = min(available, cap - process.memory_info().vms)
    with contextlib.suppress(OSError, ValueError):  # a container's limit, if it has one
        cap = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, cap - psutil.Process().memory_info().rss)
    if size > available:
        raise InputError(
            f"{what} would need {size / 1e9:,.2f} GB of memory, and {available / 1e9:,.2f} GB "
            f"is available. {advice}".strip()
        )


class DivergenceError(InputError):
    """The network's values ran away. Its ``run`` holds the last good weights."""
