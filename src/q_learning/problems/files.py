"""Reading a user's file, with one clear message for each way that it can fail."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from q_learning.errors import InputError
from q_learning.text import shown

FilePath = str | os.PathLike[str]

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")


def existing_file(path: FilePath) -> Path:
    """``path``, if it is a regular file that can be read and is not empty."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, got {shown(path)}.")
    try:
        found = Path(path).expanduser()
        if not found.is_file():
            reason = "not a regular file" if found.exists() else "no such file"
            raise InputError(f"Cannot read {path}: {reason}.")
        with found.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path} is empty.")
        if found.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    return found


def read_text(path: FilePath, characters: int) -> str:
    """Up to ``characters`` characters from the top of a UTF-8 file."""
    try:
        with existing_file(path).open(encoding="utf-8-sig") as file:
            return file.read(characters)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def is_frame(source: object) -> bool:
    """Whether ``source`` is a data frame of any library, or a dict of columns."""
    return isinstance(source, Mapping) or any(
        hasattr(source, name) for name in ("columns", "__arrow_c_stream__")
    )


def as_list(sources: Any) -> list[Any]:
    """One source, several or None, as a list."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]
