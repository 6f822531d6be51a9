"""The run folder: ``run.json``, and the safetensors files that it names.

Array files are named by their checksum and written first. Replacing ``run.json`` is the one step
that commits a save, so a crash or a full disk at any moment leaves the last save whole.
"""

import contextlib
import itertools
import json
import math
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from q_learning.errors import InputError
from q_learning.problems.stored import Arrays

FORMAT = 1
MANIFEST = "run.json"

Parts = dict[str, Arrays]
Out = str | os.PathLike[str] | bool | None  # a folder; True for a new one under runs/


def new_folder(path: str | os.PathLike[str] | None, name: str = "run") -> Path:
    """Create an empty run folder: ``path``, or a new one under ``runs/`` named for ``name``."""
    try:
        if path is not None:
            folder = Path(path)
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} is not empty, and a run never overwrites anything.")
            return folder
        stem = re.sub(r"[^\w-]+", "-", Path(name).stem)[:40] + time.strftime("-%Y%m%d-%H%M%S")
        Path("runs").mkdir(exist_ok=True)
        for attempt in itertools.count(1):
            folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
        return folder
    except OSError as error:
        raise InputError(f"Cannot make the folder {error.filename}: {error.strerror}.") from error


@contextlib.contextmanager
def folder_for(out: Out, name: str) -> Iterator[Path | None]:
    """The folder that ``out`` asks for, if any. If the job saves nothing, it is removed again."""
    if out is None or out is False:
        yield None
        return
    existed = out is not True and Path(out).exists()
    folder = new_folder(None if out is True else out, name)
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):  # only an empty folder can be removed
            if not existed:
                folder.rmdir()
            if out is True:
                folder.parent.rmdir()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. If all goes well, it replaces ``path`` in one step."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    scratch = path.with_name(f".partial-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_folder(folder: Path, record: Mapping[str, Any], parts: Parts) -> None:
    """Save a JSON record and named groups of arrays. A group that has not changed is left alone."""
    checksums = {}
    for name, group in parts.items():
        arrays = {key: np.asarray(array, order="C") for key, array in group.items()}
        checksums[name] = _checksum(arrays)
        if not (path := _part_path(folder, name, checksums[name])).exists():
            with replacing(path) as scratch:
                _write_arrays(arrays, scratch)
    manifest = json_ready({"format": FORMAT, **record, "parts": checksums}, _tagged)
    manifest["checksum"] = zlib.crc32(json.dumps(manifest).encode())
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    for name, checksum in checksums.items():
        for stale in folder.glob(f"{name}-????????.safetensors"):
            if stale != _part_path(folder, name, checksum):
                stale.unlink()
    for leftover in folder.glob(".partial-*"):
        leftover.unlink()


def read_record(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a saved run: it has no {MANIFEST}.")
    with damage_reported(folder):
        text = (folder / MANIFEST).read_bytes()
        record = json.loads(text, object_hook=_untagged)
        if record["format"] > FORMAT:
            raise InputError(
                f"{folder} was saved in format {record['format']}, and this release reads formats "
                f"up to {FORMAT}. Upgrade q_learning."
            )
        plain = json.loads(text)
        if plain.pop("checksum", None) not in (None, zlib.crc32(json.dumps(plain).encode())):
            raise ValueError(f"{MANIFEST} does not match its checksum")
    return record


def read_part(folder: Path, record: Mapping[str, Any], name: str) -> Arrays:
    with damage_reported(folder):
        path = _part_path(folder, name, record["parts"][name])
        arrays = safetensors.numpy.load_file(path)
        if _checksum(arrays) != record["parts"][name]:
            raise ValueError(f"{path.name} does not match its checksum")
    return arrays


@contextlib.contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """Turn whatever a damaged folder makes its reader raise into one clear error."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        safetensors.SafetensorError,
    ) as error:
        cause = f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The run in {folder} is damaged: {cause}.") from error


def json_ready(value: Any, infinite: Any = lambda number: None) -> Any:
    """``value`` in strict JSON's types. ``infinite`` gives the stand-in for inf and NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): json_ready(item, infinite) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item, infinite) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return infinite(value)
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _write_arrays(arrays: Arrays, path: Path) -> None:
    path.touch()
    usual = path.stat().st_mode  # safetensors would leave the file to its owner alone
    try:
        safetensors.numpy.save_file(arrays, path)
    except safetensors.SafetensorError as error:
        raise OSError(f"Cannot write {path}: {error}") from error
    path.chmod(usual)


def _tagged(number: float) -> dict[str, str]:
    return {"$float": str(number)}


def _untagged(value: dict[str, Any]) -> Any:
    return float(value["$float"]) if value.keys() == {"$float"} else value


def _part_path(folder: Path, name: str, checksum: int) -> Path:
    return folder / f"{name}-{checksum:08x}.safetensors"


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def is_list(value: Any) -> bool:
    """Whether a setting holds several values."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range)


def recorded(value: Any, name: str = "") -> Any:
    """Settings as JSON holds them. Of an encoder, that is only its name."""
    if isinstance(value, Mapping):
        return {key: recorded(item, key) for key, item in value.items()}
    if is_list(value):
        return [recorded(item, name) for item in value]
    is_code = name == "encoder" and not isinstance(value, str | None)
    return type(value).__name__ if is_code else json_ready(value)
