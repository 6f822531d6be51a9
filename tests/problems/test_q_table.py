import numpy as np
import pandas as pd
import pytest

import q_learning as ql
from q_learning.problems.csv_text import write_csv
from q_learning.problems.q_table import read_q_table

MAZE = ql.open_problem("maze")
Q = np.arange(56).reshape(14, 4) / 8 - 3
NAMES = ["up", "right", "down", "left"]
BY_CELL = MAZE.world.on_grid(Q).reshape(16, 4)
CELLS = list(MAZE.model.states)
FRAME = pd.DataFrame(Q, columns=NAMES)
INDEXED = FRAME.set_axis(pd.MultiIndex.from_tuples(CELLS, names=["row", "col"]))
LONG = pd.DataFrame(
    [(str(CELLS[s]), NAMES[a], Q[s, a]) for s, a in np.ndindex(14, 4)][::-1],
    columns=["state", "action", "value"],
)
SHOP = ql.open_problem(
    ql.model_from_function(
        lambda state, action: [(1, "=low" if state == " high" else " high", 1)],
        actions=lambda state: [2, 0] if state == "=low" else [5],
        start="=low",
        costs=True,
    )
)

SAVERS = {
    "savetxt": lambda path: np.savetxt(path, Q),
    "savetxt, aligned": lambda path: np.savetxt(path, BY_CELL, fmt="%9.3f"),
    "savetxt, commas": lambda path: np.savetxt(path, BY_CELL, delimiter=","),
    "savetxt, header": lambda path: np.savetxt(path, Q[:, ::-1], header="L D R U"),
    "savetxt, commas, header": lambda path: np.savetxt(
        path, Q[:, ::-1], delimiter=",", header="left,down,right,up"
    ),
    "pandas": lambda path: pd.DataFrame(Q).to_csv(path),
    "pandas, cells": lambda path: pd.DataFrame(BY_CELL).to_csv(path, index_label="state"),
    "pandas, no index": lambda path: pd.DataFrame(Q).to_csv(path, index=False),
    "pandas, no header": lambda path: pd.DataFrame(Q)[::-1].to_csv(path, header=False),
    "pandas, names": lambda path: FRAME[NAMES[::-1]].add_prefix("Q_").to_csv(path),
    "pandas, other names": lambda path: pd.DataFrame(Q).add_prefix("a").to_csv(path),
    "pandas, row and column": lambda path: INDEXED[::-1].assign(best="up").to_csv(path),
    "pandas, German": lambda path: pd.DataFrame(Q).to_csv(path, sep=";", decimal=","),
    "pandas, tabs, empty rows": lambda path: pd.DataFrame(BY_CELL).to_csv(
        path, sep="\t", index=False
    ),
    "long": lambda path: LONG.to_csv(path),
    "long, numbers": lambda path: write_csv(
        path, {"s": np.arange(64) // 4, "a": np.arange(64) % 4, "q": BY_CELL.ravel()}
    ),
}


@pytest.mark.parametrize("form", SAVERS)
def test_a_table_in_a_text_file(tmp_path, form):
    SAVERS[form](tmp_path / "q.csv")
    np.testing.assert_array_equal(read_q_table(tmp_path / "q.csv", MAZE)[0], Q)


@pytest.mark.parametrize(
    "source",
    [
        Q.astype(np.float32),
        Q.tolist(),
        BY_CELL,
        BY_CELL.reshape(4, 4, 4),
        pd.DataFrame(Q)[::-1],
        INDEXED,
        LONG,
        dict(zip(CELLS, Q, strict=True)),
        INDEXED.to_dict("index"),
        {(s, a): Q[s, a] for s, a in np.ndindex(14, 4)},
    ],
)
def test_a_table_in_memory(source):
    np.testing.assert_array_equal(read_q_table(source, MAZE)[0], Q)


@pytest.mark.parametrize("order", ["LDRU", "left, down, right, up", "W S E N", NAMES[::-1]])
def test_the_action_order_is_used_and_stated(tmp_path, order):
    np.save(tmp_path / "q.npy", Q[:, ::-1])
    q, notes = read_q_table(tmp_path / "q.npy", MAZE, order)
    np.testing.assert_array_equal(q, Q)
    assert "'left', 'down', 'right', 'up', as named" in notes[0]


def test_an_order_that_is_not_its_own_inverse_applies_to_numbered_columns():
    q, _ = read_q_table(pd.DataFrame(Q[:, [3, 0, 1, 2]]), MAZE, "LURD")
    np.testing.assert_array_equal(q, Q)
    assert "'up', 'right', 'down', 'left', unless actions" in read_q_table(Q, MAZE)[1][0]


def test_labels_and_costs_come_back_from_our_own_file(tmp_path):
    columns = {"state": [" high", "=low", "=low"], "action": [5, 0, 2], "value": [1.0, 2.0, 3.0]}
    write_csv(tmp_path / "q.csv", columns)
    assert read_q_table(tmp_path / "q.csv", SHOP)[0].tolist() == [[-2, -3, 0], [0, 0, -1]]


@pytest.mark.parametrize("header", [True, False])
def test_rows_of_nan_keep_their_places(tmp_path, header):
    # As many exits as walls: without its empty rows this would pass for a row a state.
    problem = ql.open_problem(ql.parse_map("G#S.\n\nG 1"))
    frame = pd.DataFrame([[np.nan] * 4, [9.0] * 4, [1.0] * 4, [2.0] * 4])
    frame.to_csv(tmp_path / "q.csv", index=False, header=header)
    np.savetxt(tmp_path / "nan.csv", frame, delimiter=",")
    for source in (frame, tmp_path / "q.csv", tmp_path / "nan.csv"):
        assert read_q_table(source, problem)[0][:, 0].tolist() == [0, 1, 2]


def test_only_entries_that_count_must_be_finite():
    table = Q.copy()
    table[3] = np.nan  # the goal's row
    assert read_q_table(table, MAZE)[0][3].tolist() == [0] * 4
    table[10, 1] = np.nan
    with pytest.raises(ql.InputError, match=r"state \(3, 0\), action right is missing or NaN"):
        read_q_table(table, MAZE)


@pytest.mark.parametrize(
    ("source", "order", "message"),
    [
        (Q.T, None, r"shape \(4, 14\).*\(14, 4\) or \(16, 4\) or \(4, 4, 4\).*transposing"),
        (Q + np.inf, None, "action up is inf"),
        ([["a"]], None, "array of numbers"),
        ({}, None, "A dict must"),
        (Q, "LLRU", "must name each of 'up'"),
        (FRAME, "LDRU", "contradict"),
        (LONG[1:], None, r"state \(3, 3\), action left is missing"),
        (pd.concat([LONG, LONG[:1]]), None, "more than once"),
        (LONG.replace("up", "jump"), None, "an action 'jump'"),
        (LONG.replace("(3, 3)", "(9, 9)"), None, r"a state '\(9, 9\)'"),
        ("1,2,3,4\n1,x,3,4\n", None, "line 2: 'x' under '2' is not a number"),
        ("1 2 3 4\n1 2\n", None, "number of columns changed"),
        ("1,2,3\n", None, "3 columns, for 4 actions"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_table_is_refused(tmp_path, source, order, message):
    if isinstance(source, str):
        (tmp_path / "q.csv").write_text(source)
        source = tmp_path / "q.csv"
    with pytest.raises(ql.InputError, match=message):
        read_q_table(source, MAZE, order)
