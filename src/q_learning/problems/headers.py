"""What the columns of a table are called, and where a CSV file's header is."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from q_learning.errors import InputError

SPELLINGS = {
    "state": "state states statefrom fromstate idstatefrom currentstate stateid startstate "
    "observation obs | s from source src origin st",
    "action": "action actions idaction actionid decision | a act control choice at",
    "next_state": "nextstate nextstates stateto tostate idstateto newstate statenext statep "
    "stateprime endstate nextstateid nextobservation nextobs successor "
    "| sp sprime snext nexts next to destination dest dst target ns s2 st1",
    "probability": "probability probabilities prob transitionprobability transitionprob "
    "| p pr proba chance",
    "reward": "reward rewards immediatereward expectedreward | r rew payoff profit utility rt",
    "cost": "cost costs immediatecost expectedcost | c",
    "end": "terminated terminal terminals done dones isterminal isterminated isdone "
    "| end ends ended terminates",
}
"""Each role's usual names, as ``simplified`` gives them. Those after the bar are second choices."""

HEAD_LINES = 100
"""The header must be among this many lines from the top."""
HEAD_CHARACTERS = 2**20
SEPARATORS = ";\t|,"


@dataclass(frozen=True)
class Layout:
    """How a CSV file is laid out."""

    separator: str
    names: tuple[str, ...]  # "1", "2", ... if the file has no header
    has_header: bool
    skip: int  # the records above the first row of data
    rows: int  # an estimate, from the first lines


def simplified(name: str) -> str:
    """``Next State``, ``next_state`` and ``nextState (id)`` are all ``nextstate``; s' is sp."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    name = re.sub(r"(?<=\w)\s*(\([^()]*\)|\[[^\[\]]*\])$", "", name)
    return re.sub(r"[\W_]", "", re.sub(r"(?<=\w)['\u2019\u2032]$", "p", name))


def usual_names(*spellings: str) -> set[str]:
    return {name for names in spellings for name in names.replace("|", " ").split()}


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, which may be gzipped, with its line ends as they are."""
    opener = gzip.open if is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"Cannot read {path.name}: {error}.") from None


def find_layout(path: Path, known: Collection[str]) -> Layout:
    """The header is the line with the most ``known`` names, or else the table's first line.

    A title above it is skipped. A first line with a number in it is data.
    """
    with opened(path) as file:
        head = file.read(HEAD_CHARACTERS)
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", head)
    heads = {separator: _records(lines, separator) for separator in SEPARATORS}
    scores = {
        (separator, index): sum(name in known for name in set(map(simplified, record)))
        for separator, records in heads.items()
        for index, record in enumerate(records)
    }
    if has_header := max(scores.values(), default=0) >= 2:
        separator, index = max(scores, key=lambda place: scores[place])
    else:
        separator = next((each for each in SEPARATORS if _usual_width(heads[each]) > 1), ",")
        index = _first_of_table(heads[separator], path)
        has_header = not any(map(_is_number, heads[separator][index]))
    fields = heads[separator][index]
    names = fields if has_header else [str(number + 1) for number in range(len(fields))]
    while not has_header and index and not "".join(heads[separator][index - 1]).strip():
        index -= 1  # With no header, a row's place may be all that names it.
    head_bytes = len(zlib.compress(head.encode()) if is_gzipped(path) else head.encode())
    rows = len(lines) * path.stat().st_size // head_bytes
    return Layout(separator, tuple(map(str.strip, names)), has_header, index + has_header, rows)


def line_of(path: Path, layout: Layout, row: int) -> int:
    """The line on which data row number ``row`` starts. Blank rows are not counted."""
    with opened(path) as file:
        reader = csv.reader(file, delimiter=layout.separator, skipinitialspace=True)
        line = 1
        for index, record in enumerate(reader):
            if index >= layout.skip and "".join(record).strip() and (row := row - 1) < 0:
                break
            line = reader.line_num + 1
    return line


def _records(lines: list[str], separator: str) -> list[list[str]]:
    records: list[list[str]] = []
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        records.extend(islice(reader, HEAD_LINES))
    except csv.Error:
        pass  # Under a wrong separator, a quote can open a field that never ends.
    return records


def _usual_width(records: list[list[str]]) -> int:
    widths = Counter(len(record) for record in records if "".join(record).strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _first_of_table(records: list[list[str]], path: Path) -> int:
    width = _usual_width(records)
    for index, record in enumerate(records):
        filled = [field for field in record if field.strip()]
        if filled and (_is_number(filled[0]) or len(filled) > width / 2):
            return index
    raise InputError(f"{path.name} has no table in its first {HEAD_LINES} lines.")


def _is_number(field: str) -> bool:
    pattern = r"[-+\u2212]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf)"
    return bool(re.fullmatch(pattern, field.strip().lower()))
