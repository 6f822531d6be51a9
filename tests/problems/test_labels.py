import json

import numpy as np
import pytest

from q_learning import InputError
from q_learning.problems.labels import Labels

CELLS = np.array([[0, 0], [3, 0]])


@pytest.mark.parametrize(
    ("values", "label", "number"),
    [
        (range(5, 10**12), "457.0", 452),
        (range(10**12), "left", None),
        (range(10**12), 0.5, None),
        (range(3), "nan", None),
        (np.array([2**53, 2**53 + 1]), str(2**53 + 1), 1),
        (np.array([0.25, 0.5]), "5.0e-01", 1),
        (CELLS, "3,0", 1),
        (CELLS, "[3, 0]", 1),
        (CELLS, np.array([3, 0]), 1),
        ([("low", 2), ("high", 2)], "high,2", 1),
        (["end", "457"], 457, 1),
        (["(1, 2)", "(1,2)", "(3, 4)"], "(1, 2)", 0),
        (["(1, 2)", "(1,2)", "(3, 4)"], "1,2", None),
        (["(1, 2)", "(1,2)", "(3, 4)"], "3,4", 2),
        (["a"], {"not": "hashable"}, None),
    ],
)
def test_a_label_is_found_as_itself_or_as_its_text(values, label, number):
    assert Labels(values).find(label) == number


def test_an_unknown_label_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no state 'hihg'. Did you mean 'high'"):
        Labels(["low", "high"]).number("hihg", "state")


@pytest.mark.parametrize("values", [range(2, 9, 3), CELLS, ["a", 1, (2, ("b", None)), 0.5]])
def test_labels_come_back_from_storage(values):
    record, array = Labels(values).stored()
    restored = Labels.restore(json.loads(json.dumps(record)), array)
    assert list(restored) == [Labels(values)[index] for index in range(len(values))]
