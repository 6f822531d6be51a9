"""What must hold between the files of one fit."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.headers import simplified
from q_learning.problems.log_columns import Found
from q_learning.problems.log_sheets import Sheet


def refuse_repeats(sources: list[Any]) -> None:
    """Copies of a row would both choose a policy and judge it."""
    paths = [source for source in sources if isinstance(source, str | os.PathLike)]
    for path, times in Counter(Path(path).expanduser().resolve() for path in paths).items():
        if times > 1:
            raise InputError(f"{path.name} is named {times} times, and a row must count once.")


def in_order_of(first: Found, found: Found) -> Found:
    """``found``, with columns in the first file's order wherever the two have the same names."""
    ordered = dict(found)
    for roles in (("state", "next_state"), ("action",), ("episode",)):
        wanted, names = (
            [simplified(column.name) for column in each.get(roles[0], [])]
            for each in (first, found)
        )
        if len(set(names)) == len(wanted) and sorted(wanted) == sorted(names):
            for role in found.keys() & roles:
                ordered[role] = [found[role][names.index(name)] for name in wanted]
    return ordered


def refuse_split_episodes(files: list[tuple[Sheet, dict[str, np.ndarray]]]) -> None:
    """Refuse an episode that stops unfinished in one file and has later steps in another."""
    timed = [(s, codes["episode"]) for s, codes in files if {"episode", "step"} <= s.found.keys()]
    if len(timed) < 2:
        return
    size = max(int(episode.max()) for _, episode in timed) + 2
    stopped = np.full(size, np.inf)  # the earliest step at which a file leaves each id unfinished
    begun = []
    for sheet, episode in timed:
        steps, over = sheet.numbers["step"], np.zeros(size, bool)
        for role in sheet.found.keys() & {"end", "truncated"}:
            over[episode[sheet.numbers[role] == 1]] = True
        firsts, lasts = np.full(size, np.nan), np.full(size, np.nan)
        np.fmin.at(firsts, episode, steps)
        np.fmax.at(lasts, episode, steps)
        stopped = np.fmin(stopped, np.where(over, np.nan, lasts))
        begun.append(firsts[episode])
    for (sheet, episode), firsts in zip(timed, begun, strict=True):
        if (resumed := firsts > stopped[episode]).any():
            raise sheet.error(
                int(resumed.argmax()),
                "this episode has earlier steps in another file. Put each episode's rows in one "
                "file, or give different episodes different ids.",
            )
