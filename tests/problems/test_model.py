import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from q_learning import GridWorld, InputError, TabularModel
from q_learning.problems import matrix

FIELDS = ("offsets", "next_states", "probabilities", "rewards", "terminated", "start")
DERIVED = ("expected_rewards", "terminal", "widest_row", "available", "end_chances", "reachable")


@pytest.fixture(params=["general", "compiled", "shared"])
def build(request, monkeypatch):
    """``from_sparse`` by each of its paths."""
    if request.param != "general":
        monkeypatch.setattr(matrix, "COMPILED_TRANSITIONS", 0)

    def from_rows(rows, rewards):
        given = rows if sparse.issparse(rows) else sparse.csr_array(np.array(rows, float))
        return TabularModel.from_sparse(given, rewards, copy=request.param != "shared")

    return from_rows


def assert_same(first, second):
    for name in FIELDS + DERIVED:
        np.testing.assert_allclose(getattr(first, name), getattr(second, name), 1e-15, 1e-15)


def test_empty_rows_and_barred_rewards_are_unavailable(build):
    rows = sparse.csr_array([[0.5, 0.25, 0.25], [0, 0, 0], [1, 0, 0], [7, 1, 0], [0] * 3, [0] * 3])
    rows.data[rows.data == 7] = 0
    model = build(rows, [[1, np.nan], [-np.inf, 2], [3, 3]])
    expected = [0, 0, 0, 1], [0, 0, 0, 1], [0, 1, 2, 1], [0.5, 0.25, 0.25, 1], [1, 1, 1, 2]
    assert_same(model, TabularModel.from_transitions(*expected))
    assert model.outcomes(0, 0)[2] == (0.25, 2, 1.0, True)


@pytest.mark.parametrize("third", [1 / 3, 0.333, 1 / 3 + 1e-9])
def test_rows_that_nearly_add_up_are_made_to(build, third):
    model = build(np.full((3, 3), third), np.ones((3, 1)))
    assert model.probabilities == pytest.approx(1 / 3, abs=1e-16)
    assert (model.expected_rewards == 1).all()


@pytest.mark.parametrize(
    ("row", "reward", "message"),
    [
        ([0.45, 0.9, 0.45], 0, "state 1, action 0 add up to 1.8"),
        ([1.5, -0.5, 0], 0, "probability -0.5 of state 1"),
        ([np.nan, 1, 0], 0, "probability nan of state 1"),
        ([1, 0, 0], np.nan, "reward nan of state 1"),
        ([1, 0, 0], np.inf, "reward inf of state 1"),
    ],
)
def test_faults_are_named(build, row, reward, message):
    with pytest.raises(InputError, match=message):
        build([[1, 0, 0], row, [0, 0, 1]], [[0], [reward], [0]])


@pytest.mark.parametrize("target", [-1, 2])
def test_a_next_state_outside_the_matrix_is_refused(build, target):
    rows = sparse.eye_array(2, format="csr")
    rows.indices[1] = target
    with pytest.raises(InputError, match="malformed"):
        build(rows, np.zeros((2, 1)))


@pytest.mark.parametrize("threshold", [0, 100])
def test_the_model_owns_its_arrays(monkeypatch, threshold):
    monkeypatch.setattr(matrix, "COMPILED_TRANSITIONS", threshold)
    rows, rewards = sparse.eye_array(2, format="csr"), np.ones((2, 1))
    model = TabularModel.from_sparse(rows, rewards)
    rows.data[:], rows.indices[:], rewards[:] = 9, 0, 9
    assert model.outcomes(1, 0) == [(1.0, 1, 1.0, False)]
    assert (model.expected_rewards == 1).all()


def test_a_maps_shortcuts_agree_with_its_transitions():
    cells = np.array([list(row) for row in ("S.#T", ".C..", "...G")])
    model = GridWorld(cells, {"G": 7, "T": -3}, slip=0.3).model
    listed = TabularModel(**{name: getattr(model, name) for name in model.__dataclass_fields__})
    assert_same(model, listed)
    assert_same(pickle.loads(pickle.dumps(model)), listed)
    assert model.outcomes(1, 2) == [
        (0.7, 0, -100, False),
        (0.15, 1, -1, False),
        (0.15, 0, -1, False),
    ]
    assert not replace(model, rewards=0 * model.rewards).expected_rewards.any()


def test_a_new_start_changes_what_is_reachable():
    model = TabularModel.from_transitions([0, 1], 0, [1, 2], 1.0, 0.0, start=0)
    assert model.graded.sum() == 2
    assert model.with_start(1).graded.sum() == 1
    assert model.start.tolist() == [1, 0, 0]
