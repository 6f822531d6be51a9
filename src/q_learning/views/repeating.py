"""The command that repeats a run."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from q_learning.problems.files import as_list
from q_learning.runs.run import Run
from q_learning.views.words import setting_text

PYTHON_ONLY = {"encoder", "configurations"}
FILE_OPTIONS = {"rewards", "unlabeled"}


def repeating(run: Any) -> str | None:
    """A shell command; or a Python call, if the run was given something that only Python has."""
    if not isinstance(run, Run):
        return None
    command, source = run.command, run.problem.source
    named = source.get("options", {}) | run.named
    names = [_near(name) for name in as_list(source.get("name", []))]
    if names and not PYTHON_ONLY & named.keys():
        toggled = [name for name, value in named.items() if _is_toggle(value)]
        options = [
            word for name in named if name not in toggled for word in _option(name, named[name])
        ]
        options += ["--toggle", ",".join(toggled)] if toggled else []
        return shlex.join(["qlearn", command, *names, *options])
    unnamed = "log" if command == "fit" else "problem"
    first = unnamed if not names else repr(names[0] if len(names) == 1 else names)
    keywords = (f"{k}={k if k == 'encoder' else repr(value)}" for k, value in named.items())
    return f"ql.{command}({', '.join([first, *keywords])})"


def _option(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if name == "env_args":
        for key, item in value.items():
            yield from ("--env-arg", f"{key}={item!r}")
    elif name in FILE_OPTIONS:
        for path in as_list(value):
            yield from (f"--{flag}", _near(path))
    elif isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
    elif (text := setting_text(value)).startswith("-"):
        yield f"--{flag}={text}"
    else:
        yield from (f"--{flag}", text)


def _is_toggle(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, bool) for item in value)


def _near(name: str) -> str:
    """A file under the working folder by its short path, so a shared page names no home folder."""
    path = Path(name)
    return (
        f"./{path.relative_to(Path.cwd()).as_posix()}" if path.is_relative_to(Path.cwd()) else name
    )
