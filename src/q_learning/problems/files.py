"""Reading a user's file, with one clear message for each way that it can fail."""

import os
from pathlib import Path

from q_learning.errors import InputError

FilePath = str | os.PathLike[str]


def existing_file(path: FilePath) -> Path:
    """``path``, if it is a regular file that can be read and is not empty."""
    try:
        found = Path(path).expanduser()
        if not found.is_file():
            reason = "not a regular file" if found.exists() else "no such file"
            raise InputError(f"Cannot read {path}: {reason}.")
        with found.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path} is empty.")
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


def shown(value: object) -> str:
    """A user's value as a message quotes it: short, and with no control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"
