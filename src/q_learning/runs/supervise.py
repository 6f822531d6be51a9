"""Drive a learner to its end: progress, checkpoints, Ctrl-C, SIGTERM and errors."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from q_learning.errors import DivergenceError, InputError
from q_learning.progress import Callback, Status
from q_learning.runs.folder import MANIFEST
from q_learning.runs.run import Run
from q_learning.runs.settings import CHECKPOINT_SECONDS

# A large run waits longer, so that saving takes no more than a twentieth of the time.
SAVE_TO_WORK_RATIO = 20

AnyRun = TypeVar("AnyRun", bound=Run)


class Learner(Protocol):
    @property
    def finished(self) -> bool: ...

    @property
    def resumable(self) -> bool:
        """Whether a checkpoint is worth taking now. A comparison waits for a new result."""

    def advance(self) -> None:
        """Work for a fraction of a second. Where the slices fall must not affect the result."""

    def status(self) -> Status: ...


@dataclass(frozen=True)
class Supervision:
    """Who watches a run, and where its checkpoints go."""

    callback: Callback | None = None
    folder: Path | None = None
    checkpoint_seconds: float = CHECKPOINT_SECONDS


def supervise(
    learner: Learner,
    checkpoint: Callable[[], AnyRun],
    conclude: Callable[[], AnyRun],
    supervision: Supervision,
) -> AnyRun:
    """Advance until the learner finishes or the callback stops it, and return ``conclude()``.

    ``checkpoint()`` is the run so far, with no verdict; ``conclude()`` is the run with one. Any
    exception, Ctrl-C too, goes on to the caller with the run so far as its ``run`` attribute,
    after that run has been saved.
    """
    folder, saving = supervision.folder, False
    # A new folder gets a checkpoint at once, so that there is always one to resume.
    resumed = folder is not None and (folder / MANIFEST).exists()
    due = time.monotonic() + supervision.checkpoint_seconds * resumed
    try:
        with _signals_held(folder is not None, lambda: not _interruptible(learner)) as release:
            while not learner.finished:
                if folder and learner.resumable and (now := time.monotonic()) >= due:
                    saving = True
                    checkpoint().write(folder)
                    saving, cost = False, time.monotonic() - now
                    due = now + max(supervision.checkpoint_seconds, SAVE_TO_WORK_RATIO * cost)
                learner.advance()
                if supervision.callback and supervision.callback(learner.status()):
                    break
                release()
        with _signals_held(folder is not None, lambda: False):
            run = conclude()
        if folder:
            saving = True
            run.write(folder)
        return run
    except BaseException as error:
        try:
            run = checkpoint()
        except Exception:  # an update that failed half way has consumed the weights
            raise error from error.__cause__
        error.run = run  # type: ignore[attr-defined]
        if folder and not saving:
            run.write(folder)
            command = f"qlearn {run.command}"
            name = run.problem.source.get("name", "")
            if run.problem.make_env and ":" in name:  # a module is imported only when it is named
                command += f" {name}"
            refused = isinstance(error, InputError) and run.verdict.figures.get("steps") == 0
            if not (refused or isinstance(error, DivergenceError)):
                error.add_note(f"What was learned is saved. To go on: {command} --resume {folder}")
        raise


def _interruptible(learner: Learner) -> bool:
    """A learner may set ``interruptible`` during long work that changes nothing until it ends."""
    return getattr(learner, "interruptible", False)


@contextlib.contextmanager
def _signals_held(terminate_too: bool, hold: Callable[[], bool]) -> Iterator[Callable[[], None]]:
    """While ``hold()``, keep Ctrl-C and SIGTERM until the yielded function is called.

    A second signal is not held, so an environment that hangs can still be stopped.
    """
    caught: list[int] = []

    def release() -> None:
        if caught:
            raise KeyboardInterrupt if caught[0] == signal.SIGINT else SystemExit(128 + caught[0])

    def handle(number: int, frame: Any) -> None:
        caught.append(number)
        if len(caught) > 1 or not hold():
            release()

    numbers = [signal.SIGINT, signal.SIGTERM] if terminate_too else [signal.SIGINT]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield release
        release()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
