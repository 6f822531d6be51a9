"""Which columns of a log hold what."""

import re
from fnmatch import fnmatchcase

from q_learning.errors import InputError
from q_learning.problems.headers import SPELLINGS, simplified, usual_names
from q_learning.problems.log_options import LogOptions
from q_learning.problems.tables import Column, Table
from q_learning.settings import option

Found = dict[str, list[Column]]

REAL_ENDS = "terminated terminal terminals termination terminations isterminal isterminated"
"""Names of a flag that is not raised at a time limit. One called ``done`` often is."""
STOPS = "done dones isdone islast"
LOG_SPELLINGS = {
    "action": SPELLINGS["action"],
    "reward": SPELLINGS["reward"],
    "cost": "cost costs immediatecost",
    "end": f"{REAL_ENDS} | {STOPS} | end ends ended terminates d",
    "truncated": "truncated truncation truncations istruncated trunc timeout timeouts "
    f"timelimittruncated | {STOPS}",
    "episode": "episode episodeid episodenumber episodeindex trajectory trajectoryid "
    "| ep epid traj trajid",
    "step": "step timestep stepid stepnumber stepindex transitionnumber",
    "state": SPELLINGS["state"].replace("|", "observations |"),
    "next_state": SPELLINGS["next_state"].replace("|", "nextobservations obsnext |"),
}
TIMES = "t time timestamp | date datetime"
"""These order the rows of an episode. With no episode's id they could be anything."""

_STEM = r"(state|observation|obs|s)"
_FEATURE = re.compile(rf"{_STEM}[\W_]*(feature[\W_]*)?\d+\]?|(state|observation|obs)[\W_]+\w+")
_NEXT = re.compile(r"next|prime|'$")


def log_header_names(options: LogOptions) -> list[str]:
    """The names by which a log's header can be known."""
    named = [getattr(options, f"{role}_column") or "" for role in LOG_SPELLINGS]
    given = [name for text in named for name in [text, *text.split(",")] if not name.isdecimal()]
    return [*given, *usual_names(*LOG_SPELLINGS.values())]


def find_log_columns(
    table: Table, options: LogOptions, labelled: bool, need_rewards: bool
) -> Found:
    """The columns of each role that the log has. No column has two roles."""
    named = {role: getattr(options, f"{role}_column") for role in LOG_SPELLINGS}
    if not labelled:
        del named["reward"], named["cost"]
    elif named["reward"] or named["cost"]:
        named = {k: v for k, v in named.items() if v or k not in ("reward", "cost")}
    found = {role: _named(table, role, name) for role, name in named.items() if name is not None}
    if len(_taken(found)) < sum(map(len, found.values())):
        raise InputError(f"{table.name}: the options name one column twice.")
    for role in named:
        if role not in found:
            found[role] = _usual(table, role, found)
    _pair_up(table, found)
    found = {role: columns for role, columns in found.items() if columns}
    _check(table, found, labelled and need_rewards)
    return found


def really_ends(found: Found) -> bool:
    """Whether the columns themselves tell an end from a time limit."""
    return "end" in found and (
        "truncated" in found or simplified(found["end"][0].name) in REAL_ENDS.split()
    )


def _named(table: Table, role: str, name: str) -> list[Column]:
    """``state_*`` names several columns."""
    matching = [each for each in table.columns if fnmatchcase(each.name, name)]
    return matching if "*" in name and matching else table.find(role, name)


def _taken(found: Found) -> set[Column]:
    return {column for columns in found.values() for column in columns}


def _usual(table: Table, role: str, found: Found) -> list[Column]:
    free = [column for column in table.columns if column not in _taken(found)]
    if role == "next_state" and (twins := _twins(found["state"], free)):
        return twins
    if role == "next_state" and len(found["state"]) > 1:
        return []
    if role == "state" and (indexed := _features(free, r"\]$")):
        return indexed
    spellings = LOG_SPELLINGS[role] + (f" | {TIMES}" if role == "step" and found["episode"] else "")
    for names in spellings.split("|"):
        if usual := [each for each in table.find(role, None, names) if each in free]:
            return usual
    return _features(free) if role == "state" else []


def _features(columns: list[Column], ending: str = "") -> list[Column]:
    """Columns such as ``state_0`` and ``state_1``, or ``obs[0]`` and ``obs[1]``."""
    names = {column: column.name.lower() for column in columns}
    return [
        column
        for column, name in names.items()
        if _FEATURE.fullmatch(name) and not _NEXT.search(name) and re.search(ending, name)
    ]


def _twins(states: list[Column], free: list[Column]) -> list[Column]:
    """``next_x`` for each ``x``, however that is spelled; nothing unless each has one."""

    def key(column: Column) -> str:
        return simplified(re.sub(r"\[(\d+)\]$", r"\1", column.name))

    by_key, twins = {key(column): column for column in free}, []
    for name in map(key, states):
        spellings = [f"next{name}", f"new{name}", f"n{name}"]
        for mark in ("next", "p", "prime"):
            spellings += [name + mark, re.sub(f"^{_STEM}", rf"\g<1>{mark}", name)]
        twins += [by_key[spelling] for spelling in spellings if spelling in by_key][:1]
    return twins if len(set(twins)) == len(states) else []


def _pair_up(table: Table, found: Found) -> None:
    """In ``s0,a,r,s1`` the two numbered columns are a state and the next, not two features."""
    states, place = found["state"], table.columns.index
    two = len(states) == 2 and not found["next_state"] and found["action"]
    numbered = two and all(re.fullmatch(rf"{_STEM}\d", simplified(c.name)) for c in states)
    if numbered and place(states[0]) < place(found["action"][0]) < place(states[1]):
        found["state"], found["next_state"] = states[:1], states[1:]


def _check(table: Table, found: Found, need_rewards: bool) -> None:
    for role in ("state", "action"):
        if role not in found:
            raise table.missing(role)
    for role, columns in found.items():
        if len(columns) > 1 and role not in ("state", "next_state", "action", "episode"):
            raise InputError(f"{option(f'{role}_column')} takes one column.")
    if len(found.get("next_state", found["state"])) != len(found["state"]):
        raise InputError(
            f"{table.name}: {option('state_column')} and {option('next_state_column')} must name "
            "equally many columns."
        )
    if "reward" in found and "cost" in found:
        raise InputError(
            f"{table.name} has both rewards and costs. Choose with either "
            f"{option('reward_column')} or {option('cost_column')}."
        )
    if need_rewards and not found.keys() & {"reward", "cost"}:
        raise InputError(
            f"{table.missing('reward')} A log with no rewards goes under {option('unlabeled')}."
        )
