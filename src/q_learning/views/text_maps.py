"""A map's policy and values as lines of text."""

from textwrap import wrap

import numpy as np

from q_learning.problems.grid import GridWorld
from q_learning.text import printable
from q_learning.views.tables import Table
from q_learning.views.words import first_step, value_texts

ARROWS, PLAIN_ARROWS = "↑→↓←", "^>v<"
ANY, WRONG = "+", "!"
MOST_ROWS = 50
GAP = 4


def map_blocks(world: GridWorld, table: Table, width: int, arrows: str) -> list[list[str]] | None:
    """The policies, a key, and the values where they fit. None if even one policy is too large."""
    if world.shape[0] > MOST_ROWS or 2 * world.shape[1] > width:
        return None
    tables = [table, table.exact] if table.exact else [table]
    policies = [_policy_grid(world, each, arrows) for each in tables]
    if max(map(_width, policies)) > width:
        return None
    values = [_value_grid(world, each) for each in tables]
    blocks = [*_side_by_side(policies, width), wrap(_key(world, tables), width)]
    if max(map(_width, values)) > width:
        return [*blocks, wrap("The values are too wide to print. qlearn report shows them.", width)]
    return blocks + _side_by_side(values, width)


def _policy_grid(world: GridWorld, table: Table, arrows: str) -> list[str]:
    texts = [
        (ANY if all(ties) else "".join(a for a, tied in zip(arrows, ties, strict=True) if tied))
        + WRONG * wrong
        for ties, wrong in zip(table.ties().tolist(), table.wrong().tolist(), strict=True)
    ]
    texts[world.start_state] = "S" + texts[world.start_state]
    return [f"{table.name} policy{first_step(table)}", *_grid(world, table, texts, "<")]


def _value_grid(world: GridWorld, table: Table) -> list[str]:
    texts = value_texts(np.where(table.acts, table.values(), 0.0))
    return [f"{table.name} {table.noun}s", *_grid(world, table, texts, ">")]


def _grid(world: GridWorld, table: Table, texts: list[str], align: str) -> list[str]:
    """``texts`` on the states that act, and the map's own letters elsewhere."""
    cells = [
        [
            texts[state] if state >= 0 and table.acts[state] else printable(letter)
            for state, letter in zip(states, letters, strict=True)
        ]
        for states, letters in zip(world.state_grid.tolist(), world.cells.tolist(), strict=True)
    ]
    # Columns are equally wide, but for the few that need more.
    needed = [max(map(len, column)) for column in zip(*cells, strict=True)]
    usual = sorted(needed)[len(needed) // 2]
    formats = [f"{align}{max(size, usual)}" for size in needed]
    return ["  " + " ".join(map(format, row, formats)).rstrip() for row in cells]


def _key(world: GridWorld, tables: list[Table]) -> str:
    ties = np.concatenate([table.ties()[table.acts].sum(axis=1) for table in tables])
    meanings = {
        "S start": True,
        "several arrows tie": ((ties > 1) & (ties < 4)).any(),
        f"{ANY} all four tie": (ties == 4).any(),
        f"{WRONG} not optimal": tables[0].wrong().any(),
    }
    exits = [f"{letter} pays {reward:g}" for letter, reward in world.exits.items()]
    return "; ".join([*(text for text, used in meanings.items() if used), *exits])


def _side_by_side(blocks: list[list[str]], width: int) -> list[list[str]]:
    if len(blocks) == 1 or sum(map(_width, blocks)) + GAP > width:
        return blocks
    size = _width(blocks[0]) + GAP
    return [[f"{left:{size}}{right}" for left, right in zip(*blocks, strict=True)]]


def _width(lines: list[str]) -> int:
    return max(map(len, lines))
