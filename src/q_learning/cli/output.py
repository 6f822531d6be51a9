"""How commands talk: results on standard output, progress and errors on standard error."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

from q_learning.progress import Callback, Status
from q_learning.text import printable

QUIET_SECONDS = 1.0  # a job that is done by now shows no progress at all
LOG_SECONDS = 10.0  # between lines, where standard error is not a terminal


def say(text: str) -> None:
    """Print to standard error. Control characters from a user's file cannot steer the terminal."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)


def present(result: Any, as_json: bool, figures: str | None = None, **more: Any) -> None:
    """Show a result, and draw its figures if a folder is named. ``more`` adds JSON keys."""
    if figures:  # first, since a reader such as `head` may close the output early
        from q_learning.views.figures import save_figures

        more["figures"] = [str(path) for path in save_figures(result, figures)]
    if not as_json:
        from q_learning.views.terminal import show

        show(result)
    if figures:
        sys.stdout.flush()
        say(f"Figures: {', '.join(more['figures'])}")
    if as_json:
        from q_learning.runs.folder import json_ready

        print(json.dumps(json_ready(result.as_dict() | more)))


def wrote(path: Any, as_json: bool, **more: Any) -> None:
    """The whole output of a command whose result is a file."""
    if as_json:
        print(json.dumps({"file": str(path), **more}))
    else:
        say(f"Wrote {path}")


@contextlib.contextmanager
def working() -> Iterator[Callback]:
    """Yield a callback that shows progress. Meanwhile, what user code prints goes to stderr."""
    display = _Display()
    with contextlib.redirect_stdout(sys.stderr), contextlib.closing(display):
        yield display


class _Display:
    def __init__(self) -> None:
        self._due = time.monotonic() + (QUIET_SECONDS if sys.stderr.isatty() else LOG_SECONDS)
        self._bar: Any = None
        # The task, the time and the steps at the last showing.
        self._last: tuple[str, float, float] | None = None

    def __call__(self, status: Status) -> None:
        now, steps = time.monotonic(), status.figures.get("steps", status.done)
        if self._last is None or self._last[0] != status.task:
            self._last = (status.task, now, steps)
        if now < self._due:
            return
        figures = {name: value for name, value in status.figures.items() if name != status.unit}
        if (
            "Training" in status.task
            and now > self._last[1]
            and not any("/s" in n for n in figures)
        ):
            figures["steps/s"] = round((steps - self._last[2]) / (now - self._last[1]))
        self._last = (status.task, now, steps)
        details = ", ".join(
            f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:,.4g}"
            for name, value in figures.items()
        )
        total = f" of {status.total:,}" if status.total else ""
        text = f"{status.done:,}{total} {status.unit}{'; ' if details else ''}{details}"
        if sys.stderr.isatty():
            self._draw(status, text)
        else:
            say(f"{status.task}: {text}")
        self._due = now + (0.25 if self._bar else LOG_SECONDS)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _draw(self, status: Status, text: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            self._bar = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(12),
                TextColumn("{task.fields[text]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
            )
            self._bar.add_task("", text="")
            self._bar.start()
        task = self._bar.tasks[0]
        task.total = status.total
        self._bar.update(
            task.id, description=status.task, completed=status.done, text=text, refresh=True
        )
