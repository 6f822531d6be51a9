"""SQL that reads a number or a flag from a cell of text, as people and spreadsheets write them.

Each expression gives NULL for a cell that it cannot read. The plain spelling is tried first, and
DuckDB evaluates the rest only for the cells where that fails.
"""

from typing import Literal

Mark = Literal["point", "comma"]

_SPACES = " \u00a0\u202f"
_TRUE = "'true', 't', 'yes', 'y', 'wahr', 'vrai', 'verdadero'"
_FALSE = "'false', 'f', 'no', 'n', 'falsch', 'faux', 'falso'"

EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""A number such as 1,250, whose mark may stand for decimals or for thousands."""


def trimmed(cell: str) -> str:
    return f"trim({cell}, '{_SPACES}\t')"


def shown_mark(cell: str) -> str:
    """'point' or 'comma' if the cell can be read with that decimal mark alone."""
    text = _tidied(cell)
    return f"""CASE WHEN regexp_full_match({text}, '{EITHER_WAY}') THEN NULL
        WHEN regexp_full_match({text}, '{_with_mark(",", ".")}') THEN 'comma'
        WHEN regexp_full_match({text}, '{_with_mark(".", ",")}') THEN 'point' END"""


def number(cell: str, mark: Mark | None) -> str:
    """A DOUBLE: also ``25%``, ``1/3`` and ``$1,234.5``. With no mark, only what needs none."""
    text = _tidied(cell)
    top, bottom = (f"try_cast(split_part({text}, '/', {part}) AS DOUBLE)" for part in (1, 2))
    fraction = rf"regexp_full_match({text}, '[-+]?\d+ ?/ ?[1-9]\d*')"
    value = f"CASE WHEN {fraction} THEN {top} / {bottom} ELSE {_grouped(text, mark)} END"
    percent = f"CASE WHEN suffix({trimmed(cell)}, '%') THEN 100 ELSE 1 END"
    return or_else(_plain(cell, mark), f"({value}) / {percent}", cell)


def or_else(quick: str, slow: str, cell: str) -> str:
    """Outside a CASE, DuckDB would work out the repeated parts of ``slow`` for every row."""
    return f"coalesce({quick}, CASE WHEN {cell} IS NOT NULL THEN {slow} END)"


def flag(cell: str) -> str:
    """A BOOLEAN."""
    word = f"lower({trimmed(cell)})"
    digits = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    slow = f"""CASE WHEN {digits} = 1 OR {word} IN ({_TRUE}) THEN true
        WHEN {digits} = 0 OR {word} IN ({_FALSE}) THEN false END"""
    return or_else(f"try_cast({cell} AS BOOLEAN)", slow, cell)


def _tidied(cell: str) -> str:
    """Without blanks, a percent sign or a currency's, and with a plain minus."""
    return f"trim(translate({cell}, '\u2212$\u20ac\u00a3\u00a5', '-'), '{_SPACES}\t%')"


def _with_mark(mark: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"[-+]?{whole}[{mark}]\d+([eE][-+]?\d+)?"


def _plain(cell: str, mark: Mark | None) -> str:
    if mark == "point":
        return f"try_cast({cell} AS DOUBLE)"
    text = f"replace({cell}, ',', '.')" if mark else cell
    return f"CASE WHEN NOT contains({cell}, '.') THEN try_cast({text} AS DOUBLE) END"


def _grouped(text: str, mark: Mark | None) -> str:
    decimal, thousands = {"point": (".", ","), "comma": (",", "."), None: (".", "")}[mark]
    gap = f"[{thousands}{_SPACES}]"
    pattern = rf"[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{decimal}]\d*)?"
    ungrouped = f"regexp_replace({text}, '{gap}', '', 'g')"
    return _plain(
        f"(CASE WHEN regexp_full_match({text}, '{pattern}') THEN {ungrouped} ELSE {text} END)", mark
    )
