import csv
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from q_learning.problems import csv_text
from q_learning.problems.csv_text import escaped, unescaped, write_csv
from q_learning.problems.labels import Labels


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(params=["python", "duckdb"])
def path(request, tmp_path, monkeypatch):
    if request.param == "duckdb":
        monkeypatch.setattr(csv_text, "LARGE", 1)
    return tmp_path / "it's [new].csv"


def test_formulas_stay_text_and_numbers_stay_numbers(path):
    labels = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1", "+2.5", "-1e-05", "-inf"]
    write_csv(path, {"=name": labels})
    assert [row[0] for row in rows_of(path)] == [
        *("'" + text for text in ["=name", *labels[:6]]),
        *labels[6:],
    ]


def test_every_kind_of_column(path):
    values = np.array([1e-5, -math.inf, math.nan, 0.1 + 0.2])
    columns = {
        "cell": Labels(np.array([[0, 0], [0, 1], [3, -2], [10, 4]])),
        "action": (Labels(['a,"b"', "x\ry"]), np.array([1, 0, 0, 1])),
        "value": values,
        "count": range(-1, 3),
        "mixed": [None, True, (1, "é"), np.float64(-2.5)],
    }
    write_csv(path, columns)
    assert rows_of(path) == [
        list(columns),
        ["(0, 0)", "x\ry", "1e-05", "-1", ""],
        ["(0, 1)", 'a,"b"', "-inf", "0", "True"],
        ["(3, -2)", 'a,"b"', "", "1", "(1, 'é')"],
        ["(10, 4)", "x\ry", "0.30000000000000004", "2", "-2.5"],
    ]


def test_a_table_with_no_rows_keeps_its_header(path):
    write_csv(path, {"a": [], "b": np.empty(0)})
    assert path.read_text() == "a,b\n"


def test_columns_of_different_lengths_are_refused(path):
    with pytest.raises(ValueError, match="equally long"):
        write_csv(path, {"a": [1], "b": [1, 2]})
    assert not path.exists()


@given(st.text("=+-@' \t\n1.ea", max_size=5) | st.text())
def test_escaping_is_undone_exactly(text):
    assert unescaped(escaped(text)) == text
