"""Text maps: the package's own format, FrozenLake's letter grids and MovingAI's benchmark maps.

Every cell is handled by NumPy; Python only ever loops over lines.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.files import FilePath, read_text
from q_learning.problems.grid import CLIFF, OPEN, START, WALL, GridWorld
from q_learning.problems.labels import plain
from q_learning.problems.options import ProblemOptions
from q_learning.settings import option
from q_learning.text import shown, suggestion

MAX_CELLS = 50_000_000
MAX_LINES = 1_000_000
MAX_CHARACTERS = 3 * MAX_CELLS

GOAL = "G"
DEFAULTS = {"step": -1.0, "fall": -100.0, "slip": 0.0}
LAKE_DEFAULTS = {"step": 0.0, "slip": 2 / 3, GOAL: 1.0, "H": 0.0}
SETTING_NAMES = (*DEFAULTS, "gamma")
MOVINGAI_CELLS = dict.fromkeys(".GS", OPEN) | dict.fromkeys("@OTW", WALL)


Line = tuple[int, str]  # its number from 1, and its text


def load_map(
    path: FilePath, *, slip: float | None = None, start: Any = None, goal: Any = None
) -> GridWorld:
    """Read a map from a UTF-8 file. See ``parse_map``."""
    text = read_text(path, MAX_CHARACTERS + 1)
    return parse_map(text, slip=slip, start=start, goal=goal, name=Path(path).name)


def parse_map(
    text: str | Sequence[str],
    *,
    slip: float | None = None,
    start: Any = None,
    goal: Any = None,
    name: str = "map",
) -> GridWorld:
    """Read a map from its text or its list of lines.

    Rows of ``.`` open, ``#`` wall, ``S`` start, ``C`` cliff and any other letter an exit; a blank
    line; then one setting a line: ``step``, ``fall``, ``slip``, ``gamma`` and each exit's reward.
    A grid of S, F, H and G follows FrozenLake's rules, and a MovingAI map is known by its header.

    ``slip`` overrides the map's own. ``start`` and ``goal`` are ``(row, column)`` cells, to which
    S and G move.
    """
    if not isinstance(text, Sequence) or not (
        isinstance(text, str) or all(isinstance(line, str) for line in text)
    ):
        raise InputError(f"A map is text or a list of lines, got {shown(text)}. See load_map.")
    rows, rest = _sections(text if isinstance(text, str) else "\n".join(text), name)
    settings: dict[str, float] = {}
    if re.match(r"type\s+octile$", rows[0][1], re.IGNORECASE):
        cells = _movingai_cells(rows + rest, name)
        if start is None or goal is None:
            raise InputError(
                f"{name} is a MovingAI map, which marks no start and no goal. "
                f"Name {option('start')} and {option('goal')}, each as ROW,COLUMN."
            )
    else:
        cells, settings = _marked_cells(rows, rest, name, needs_start=start is None)
    settings = DEFAULTS | settings
    exits = {key: value for key, value in settings.items() if key not in SETTING_NAMES}
    if goal is None:
        exits = {letter: reward for letter, reward in exits.items() if (cells == letter).any()}
    world = GridWorld(
        cells,
        exits,
        step_reward=settings["step"],
        fall_reward=settings["fall"],
        slip=settings["slip"],
        gamma=settings.get("gamma"),
        name=name,
    )
    return adjusted(world, slip=slip, start=start, goal=goal)


def adjusted(
    world: GridWorld, *, slip: float | None = None, start: Any = None, goal: Any = None
) -> GridWorld:
    """``world`` with another slip, or with S or G moved. A new G pays what a step does."""
    if (slip := ProblemOptions(slip=slip).slip) is not None:
        world = replace(world, slip=slip)
    if start is None and goal is None:
        return world
    moves = [
        move for move in [(START, "start", start), (GOAL, "goal", goal)] if move[2] is not None
    ]
    cells = np.where(np.isin(world.cells, [letter for letter, _, _ in moves]), OPEN, world.cells)
    for letter, what, given in moves:
        cell = _cell(given, what, world.shape)
        if (found := str(cells[cell])) != OPEN:
            kind = {WALL: "a wall", CLIFF: "a cliff", START: "the start"}.get(found, "an exit")
            raise InputError(f"{option(what)} must be an open cell, and {cell} is {kind}.")
        cells[cell] = letter
    exits = world.exits if goal is None else {GOAL: world.step_reward, **world.exits}
    return replace(world, cells=cells, exits=exits)


def _cell(given: Any, what: str, shape: tuple[int, int]) -> tuple[int, int]:
    match = re.fullmatch(r"[(\[\s]*(-?\d{1,9})\s*,\s*(-?\d{1,9})[)\]\s]*", str(plain(given)))
    if not match:
        raise InputError(f"On a map, {option(what)} is ROW,COLUMN, got {shown(given)}.")
    row, column = int(match[1]), int(match[2])
    if not (0 <= row < shape[0] and 0 <= column < shape[1]):
        raise InputError(
            f"{option(what)} ({row}, {column}) is outside the map: its rows are 0 to "
            f"{shape[0] - 1} and its columns 0 to {shape[1] - 1}."
        )
    return row, column


def _sections(text: str, name: str) -> tuple[list[Line], list[Line]]:
    """The first run of lines that are not blank, and all such lines after it."""
    if len(text) > MAX_CHARACTERS or max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(
            f"{name} is too large: a map may have {MAX_CELLS:,} cells and {MAX_LINES:,} lines."
        )
    texts = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [(number, line.strip()) for number, line in enumerate(texts, 1) if line.strip()]
    if not lines:
        raise InputError(f"{name} has no rows.")
    size = sum(number - lines[0][0] == index for index, (number, _) in enumerate(lines))
    return lines[:size], lines[size:]


def _grid(rows: list[Line], name: str) -> np.ndarray:
    """``(rows, columns)`` characters. Blanks between cells mean nothing."""
    texts = ["".join(text.split()) for _, text in rows]
    widths = np.array([len(text) for text in texts])
    if widths.sum() > MAX_CELLS:
        raise InputError(f"{name} has {widths.sum():,} cells; a map may have {MAX_CELLS:,}.")
    usual = int(np.argmax(np.bincount(widths)[widths]))
    for odd in np.flatnonzero(widths != widths[usual])[:1]:
        raise InputError(
            f"{name}, line {rows[odd][0]}: this row has {widths[odd]} cells, and the row on line "
            f"{rows[usual][0]} has {widths[usual]}."
        )
    return np.array(texts).view("U1").reshape(len(rows), -1)


def _characters(cells: np.ndarray) -> list[str]:
    """The distinct characters of a grid."""
    return [chr(code) for code in np.flatnonzero(np.bincount(cells.view(np.int32).ravel()))]


def _place(cells: np.ndarray, character: str, rows: list[Line], which: int = 0) -> str:
    row, column = np.argwhere(cells.view(np.int32) == ord(character))[which]
    return f"line {rows[row][0]}, cell {column + 1}"


def _marked_cells(
    rows: list[Line], rest: list[Line], name: str, needs_start: bool
) -> tuple[np.ndarray, dict[str, float]]:
    """The cells and settings of a map that marks its own start and exits."""
    for number, text in rows:
        if len(text) < 80 and re.fullmatch(r"[^\W\d]+[\s=:]+[-+.]?\d\S*", text):
            raise InputError(
                f"{name}, line {number}: {shown(text)} looks like a setting. The rows come "
                "first, then a blank line, then the settings."
            )
        if re.match(r"#\s+[a-z]{2}|#\s+[A-Z][a-z]", text):
            raise InputError(f"{name}, line {number}: a map has no comments, since # is a wall.")
    cells = _grid(rows, name)
    characters = _characters(cells)
    for character in characters:
        if character not in (OPEN, WALL) and not character.isalpha():
            raise InputError(
                f"{name}, {_place(cells, character, rows)}: {shown(character)} is not a cell. "
                "Use . for open, # for a wall, S for the start, C for a cliff and any other "
                "letter for an exit."
            )
    starts = np.count_nonzero(cells == START)
    if needs_start and starts == 0:
        raise InputError(
            f"{name}, lines {rows[0][0]} to {rows[-1][0]}: there is no start. Mark one cell with "
            f"S, or name {option('start')}."
        )
    if needs_start and starts > 1:
        raise InputError(
            f"{name}, {_place(cells, START, rows, 1)}: a second start. "
            f"The first is on {_place(cells, START, rows)}."
        )
    exits = [letter for letter in characters if letter not in (OPEN, WALL, START, CLIFF)]
    settings = _settings(rest, exits, name)
    if _is_lake(set(characters), set(settings)):
        return np.where(cells == "F", OPEN, cells), LAKE_DEFAULTS | settings
    for letter in exits:
        if letter not in settings:
            raise InputError(
                f"{name}, {_place(cells, letter, rows)}: exit {letter} has no reward. After the "
                f"rows and a blank line, add a line such as '{letter} 10'."
            )
    return cells, settings


def _is_lake(characters: set[str], named: set[str]) -> bool:
    """Whether the letters are FrozenLake's, and the settings do not claim them as own exits."""
    if not {GOAL} <= characters <= set("SFHG") or "F" in named:
        return False
    return "F" in characters or ("H" in characters and not named & {GOAL, "H"})


def _settings(lines: list[Line], exits: list[str], name: str) -> dict[str, float]:
    settings: dict[str, float] = {}
    for number, text in lines:
        place = f"{name}, line {number}"
        match = re.fullmatch(r"([^\W\d]+)(?:\s*[=:]\s*|\s+)(\S.*)", text)
        if not match:
            raise InputError(
                f"{place}: expected a setting such as 'step -1', got {shown(text)}. "
                "The first blank line ends the rows."
            )
        key = _setting_name(match[1], exits, place)
        if key in settings:
            raise InputError(f"{place}: {key} is set a second time.")
        settings[key] = _setting_value(key, match[2], place)
    return settings


def _setting_name(word: str, exits: list[str], place: str) -> str:
    if word.lower() in SETTING_NAMES:
        return word.lower()
    if word in (START, CLIFF):
        raise InputError(f"{place}: {word} is not an exit. Set 'step' or 'fall' instead.")
    if len(word) > 1:
        raise InputError(
            f"{place}: {shown(word)} is not a setting. The settings are "
            f"{', '.join(SETTING_NAMES)} and an exit's letter.{suggestion(word, SETTING_NAMES)}"
        )
    return word.swapcase() if word not in exits and word.swapcase() in exits else word


def _setting_value(key: str, text: str, place: str) -> float:
    """A finite number, which may be a fraction or have a decimal comma."""
    if re.search(r"[1-9]\d{0,2},\d{3}\b", text):
        raise InputError(f"{place}: {shown(text)} could be thousands or decimals. Use no comma.")
    numerator, slash, denominator = text.replace(",", ".").replace("\u2212", "-").partition("/")
    try:
        value = float(numerator) / float(denominator if slash else 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: {key} must be a finite number, got {shown(text)}.")
    if key in ("slip", "gamma") and not 0 <= value <= 1:
        raise InputError(f"{place}: {key} must be from 0 to 1, got {shown(text)}.")
    return value


def _movingai_cells(lines: list[Line], name: str) -> np.ndarray:
    """The cells under a header of ``type``, ``height``, ``width`` and ``map`` lines."""
    header = " ".join(text for _, text in lines[1:4]).lower()
    sizes = dict(re.findall(r"(height|width)\s+(\d{1,9})\b", header))
    if len(sizes) < 2 or not header.endswith("map") or not (rows := lines[4:]):
        raise InputError(
            f"{name}, line {lines[0][0]}: a MovingAI map goes on with the lines 'height N', "
            "'width N' and 'map', and then its rows."
        )
    cells = _grid(rows, name)
    if cells.shape != (int(sizes["height"]), int(sizes["width"])):
        raise InputError(
            f"{name}, line {lines[1][0]}: the header gives height {sizes['height']} and width "
            f"{sizes['width']}, but there are {len(rows)} rows of {cells.shape[1]} cells."
        )
    for character in _characters(cells):
        if character not in MOVINGAI_CELLS:
            raise InputError(
                f"{name}, {_place(cells, character, rows)}: {shown(character)} is not one of "
                f"MovingAI's cells, {' '.join(MOVINGAI_CELLS)}."
            )
    ground = [character for character, kind in MOVINGAI_CELLS.items() if kind == OPEN]
    return np.where(np.isin(cells, ground), OPEN, WALL)
