"""Results as plain text. It is laid out by hand: importing Rich takes longer than a small run."""

import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import Any, TextIO

from q_learning.text import printable
from q_learning.verdict.verdict import Verdict
from q_learning.views.listings import Listing, findings_of, policy_listing
from q_learning.views.tables import table_of
from q_learning.views.text_maps import ARROWS, PLAIN_ARROWS, map_blocks
from q_learning.views.words import heading, settings_of, shortened

HEAD = 10  # states of a policy
LEAST_LABEL = 44  # characters of a label that are always shown
PIPED_WIDTH, PROSE_WIDTH = 120, 100


def show(result: Any, file: TextIO | None = None) -> None:
    """Print a run, a checked table or a verdict: the verdict first, then the policy."""
    file = file or sys.stdout
    encoding, live = file.encoding or "utf-8", file.isatty()
    width = shutil.get_terminal_size().columns if live else PIPED_WIDTH
    arrows = ARROWS if ARROWS.encode(encoding, "ignore") else PLAIN_ARROWS
    text = as_text(result, width, arrows)
    if live and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb":
        text = "\x1b[1m" + text.replace("\n", "\x1b[0m\n", 1)
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file)


def as_text(result: Any, width: int = PIPED_WIDTH, arrows: str = ARROWS) -> str:
    """What ``show`` prints, for a terminal ``width`` columns wide."""
    prose = max(min(width, PROSE_WIDTH), 40)
    blocks = list(_verdict(result if isinstance(result, Verdict) else result.verdict, prose))
    if hasattr(result, "problem"):
        blocks += [*_body(result, width, arrows), list(_footer(result, prose))]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _verdict(verdict: Verdict, width: int) -> Iterator[list[str]]:
    yield [heading(verdict), *_wrapped(verdict.summary, width)]
    size = max((len(label) for label, _ in verdict.rows), default=0)
    yield [
        line
        for label, text in verdict.rows
        for line in _wrapped(text, width, f"  {label:{size}}  ")
    ]
    yield [line for note in verdict.notes for line in _wrapped(note, width, "Note: ")]


def _body(result: Any, width: int, arrows: str) -> Iterator[list[str]]:
    yield from (_columns(listing, width) for listing in findings_of(result))
    if (table := table_of(result)) is None:
        return
    if world := result.problem.world:
        if blocks := map_blocks(world, table, width, arrows):
            yield from blocks
            return
        size = "{:,} rows by {:,} columns".format(*world.shape)
        yield _wrapped(f"The map, {size}, is too large to print. --figures draws it.", width)
    yield _columns(policy_listing(table, HEAD), width)


def _footer(result: Any, width: int) -> Iterator[str]:
    yield f"Problem:  {result.problem.name}"
    if settings := settings_of(result):
        text = ", ".join(f"{name}={value}" for name, value in settings.items())
        yield from _wrapped(text, width, "Settings: ")
    if folder := getattr(result, "folder", None):
        yield f"Saved in: {folder}"


def _columns(listing: Listing, width: int) -> list[str]:
    """Long labels are cut to the room that the other columns leave."""
    cells = [list(map(printable, row)) for row in (listing.header, *listing.rows)]
    wanted = sorted(max(map(len, column)) + 2 for column in zip(*cells, strict=True))
    room = max(width - sum(wanted[:-1]) - 2, LEAST_LABEL)
    rows = [[shortened(cell, room) for cell in row] for row in cells]
    sizes = [max(map(_cells, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(_padded, row, sizes, listing.align)) for row in rows)
    return [listing.title, *(f"  {line}".rstrip() for line in lines)]


def _padded(text: str, size: int, align: str) -> str:
    return f"{text:{align}{size - _cells(text) + len(text)}}"


def _cells(text: str) -> int:
    """The columns that ``text`` fills: two for a wide character, none for a combining one."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def _wrapped(text: str, width: int, label: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        max(width, len(label) + 20),
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
