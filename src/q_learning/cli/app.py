"""The entry point. Bad input exits 2 with one message; a fault in user code shows its traceback."""

import gc
import os
import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from q_learning.cli.output import say
from q_learning.errors import InputError
from q_learning.progress import on_compiling

# Name: (module, help). A command's module is imported only when that command is used.
COMMANDS = {
    "train": ("learn", "Learn a policy, and say how right it is."),
    "solve": ("learn", "Solve a model exactly, to a proven error bound."),
    "check": ("learn", "Grade a Q-table from your own code. Exit 0 if it has converged, else 1."),
    "fit": ("logs", "Learn a policy from a log, and say whether it is better."),
    "inspect": ("logs", "Show what was understood from a map, a model or a log."),
    "compare": ("compare", "Compare methods and settings over many seeds."),
    "evaluate": ("saved", "Measure a saved policy on fresh episodes."),
    "export": ("saved", "Write a saved policy as a file that other programs read."),
    "report": ("report", "Write a run as one HTML page that works offline."),
}


def _version() -> str:
    from importlib.metadata import version

    return version("q_learning")


def make_app() -> App:
    app = App(
        name="qlearn",
        help="Q-learning that tells you how right it is.",
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        version=_version,
        default_parameter=Parameter(show_default=False),
    )
    for order, (name, (module, text)) in enumerate(COMMANDS.items()):
        app.command(f"q_learning.cli.{module}:{name}", name=name, help=text, sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        status = make_app()(
            _with_bare_bins(arguments),
            print_error=False,
            exit_on_error=False,
            result_action="return_value",
        )
        return status or 0
    except BrokenPipeError:
        return 141
    except (CycloptsError, InputError) as error:
        return _report(f"Error: {error}", error, 2)
    except MemoryError as error:
        return _report(f"Error: This needs more memory than is available. {error}", error, 2)
    except KeyboardInterrupt as error:
        return _report("Interrupted.", error, 130)
    except SystemExit as error:
        if not hasattr(error, "run"):
            raise
        return _report("Stopped.", error, error.code if isinstance(error.code, int) else 1)
    except OSError as error:
        calls = {frame.name for frame in traceback.extract_tb(error.__traceback__)}
        if calls & {"make_by_id", "reset", "step"}:  # in the user's environment, so theirs to see
            raise
        return _report(f"Error: {error}", error, 2)


def main() -> None:
    # `module:Id` finds a module in the working folder, as `python -m` would, but shadows nothing.
    sys.path.append("")
    # Importing Numba or JAX makes a million lasting objects, which need no repeated collecting.
    gc.set_threshold(200_000)
    on_compiling.append(_say_compiling)
    status = run(sys.argv[1:])
    gc.freeze()
    if status == 141:  # the reader has gone, so what is left to flush must go nowhere
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


def _say_compiling() -> None:
    on_compiling.remove(_say_compiling)
    say("Compiling for this kind of run. That takes a few seconds, once.")


def _report(message: str, error: BaseException, status: int) -> int:
    say("\n".join([message, *getattr(error, "__notes__", [])]))
    return status


def _with_bare_bins(arguments: Sequence[str]) -> list[str]:
    """``--bins`` alone means ``--bins auto``."""
    following = [*arguments[1:], "--"]
    return [
        "--bins=auto" if word == "--bins" and after.startswith("--") else word
        for word, after in zip(arguments, following, strict=False)
    ]
