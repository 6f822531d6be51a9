"""Putting a picture or a page on disk."""

import os
from pathlib import Path

from q_learning.errors import InputError
from q_learning.runs.folder import replacing


def file_named(path: str | os.PathLike[str], what: str, *suffixes: str) -> Path:
    """``path``, if its suffix is right. A slip of the hand then cannot replace a run or a map."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{what} is written to a {suffixes[0]} file, got {path}.")
    return Path(path)


def write_file(path: Path, content: bytes) -> Path:
    """Write in one step, making folders as needed."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    except FileExistsError as error:
        raise InputError(f"Cannot write {path}: {error.filename} is not a folder.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return path
