import random

import numpy as np
import pytest
from scipy import sparse

import q_learning as ql
from q_learning.planning.solver import solve_model
from q_learning.problems.options import ProblemOptions

# pymdptoolbox's forest, as (A, S, S) and (S, A).
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
VALUES = pytest.approx([26.244, 29.484, 33.484], abs=1e-5)
SAS, ROWS = P.transpose(1, 0, 2), P.transpose(1, 0, 2).reshape(6, 3)
BY_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)
PAIRS = {"s_indices": [2, 2, 1, 1, 0, 0], "a_indices": [1, 0] * 3}


def values(model, gamma=0.9):
    return solve_model(model, gamma=gamma).values


@pytest.mark.parametrize(
    ("transitions", "rewards", "named"),
    [
        (P, R, {}),
        (P.tolist(), R.T.tolist(), {}),
        (P, BY_TRANSITION, {}),
        (SAS, R, {}),
        (sparse.coo_array(SAS), BY_TRANSITION.transpose(1, 0, 2), {}),
        ([sparse.csr_matrix(p) for p in P], [sparse.csc_array(r) for r in BY_TRANSITION], {}),
        (sparse.lil_array(ROWS), sparse.csr_array(R), {}),
        (ROWS, R.ravel(), {}),
        (sparse.csr_array(ROWS[::-1]), R.ravel()[::-1], PAIRS),
    ],
)
def test_the_forest_in_every_layout(transitions, rewards, named):
    assert values(ql.model_from_arrays(transitions, rewards, **named)) == VALUES


def test_a_cube_is_asked_about():
    cube, rewards = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]]), [[5, 10], [-1, 2]]
    with pytest.raises(ql.InputError, match="--layout"):
        ql.model_from_arrays(cube, rewards)
    for transitions, layout in [
        (cube, "ass"),
        (cube.transpose(1, 0, 2), "sas"),
        (list(map(sparse.csr_array, cube)), None),
    ]:
        model = ql.model_from_arrays(transitions, rewards, layout=layout)
        assert values(model, 0.99) == pytest.approx([392.299107, 386.160714], abs=1e-5)


def test_rewards_by_state_and_costs():
    model = ql.model_from_arrays(P, [1, 2, 3], costs=True)
    assert model.costs
    assert model.expected_rewards == pytest.approx(-np.array([[1, 1], [2, 2], [3, 3]]))


def test_a_zero_row_and_minus_infinity_are_unavailable():
    transitions, rewards = P.copy(), R.copy()
    transitions[0, 1], rewards[2, 1] = 0, -np.inf
    assert ql.model_from_arrays(transitions, rewards).available.tolist() == [[1, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("transitions", "rewards", "named", "message"),
    [
        (P.transpose(1, 2, 0), R, {}, r"must have shape.*got \(3, 3, 2\)"),
        (P, R, {"layout": "sas"}, r"must have shape \(S, A, S\)"),
        (P, R[:2], {}, r"3 states and 2 actions.*got \(2, 2\)"),
        (P * 2, R, {}, "state 0, action 0 add up to 2"),
        (P, R * np.nan, {}, "reward nan of state 0, action 0"),
        (-P, R, {}, "probability -0.1 of state 0, action 0"),
        ([[1, 0], [1]], R, {}, "real numbers"),
        (P * 1j, R, {}, "real numbers"),
        (P, R, {"states": ["a", "b", "a"]}, "different labels"),
        (ROWS, R, {"s_indices": [0] * 6}, "a_indices"),
        (sparse.coo_array((10**12, 10**11)), R, {}, "GB of memory"),
    ],
)
def test_bad_arrays_are_refused(transitions, rewards, named, message):
    with pytest.raises(ql.InputError, match=message):
        ql.model_from_arrays(transitions, rewards, **named)


def test_an_npz_file_with_labels(tmp_path):
    np.savez_compressed(tmp_path / "m.npz", P=P, R=R, states=["new", "mid", "old"], beta=0.9)
    problem = ql.open_problem(tmp_path / "m.npz", ProblemOptions(start="mid"))
    assert values(problem.model) == VALUES
    assert problem.model.start.tolist() == [0, 1, 0]
    assert "not used: 'beta'" in problem.notes[0]


def test_a_sparse_or_plain_file_with_rewards_beside_it(tmp_path):
    sparse.save_npz(tmp_path / "p.npz", sparse.csr_array(ROWS))
    np.save(tmp_path / "p.npy", P)
    np.save(tmp_path / "r.npy", R)
    for name in ("p.npz", "p.npy"):
        problem = ql.open_problem(tmp_path / name, ProblemOptions(rewards=tmp_path / "r.npy"))
        assert values(problem.model) == VALUES


def test_pickles_are_never_loaded(tmp_path):
    class Maker:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    np.savez(tmp_path / "m.npz", P=np.array([Maker()]), R=R)
    np.save(tmp_path / "m.npy", np.array([Maker()]))
    for name in ("m.npz", "m.npy"):
        with pytest.raises(ql.InputError, match="pickled"):
            ql.open_problem(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_sparse_indices_out_of_range_are_refused(tmp_path):
    parts = {"data": [1.0], "indices": [10**6], "indptr": [0, 1], "shape": [1, 1]}
    np.savez(tmp_path / "m.npz", format="csc", R=[0], **parts)
    with pytest.raises(ql.InputError, match="damaged"):
        ql.open_problem(tmp_path / "m.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_file_gives_the_model_or_an_input_error(tmp_path, save):
    save(path := tmp_path / "m.npz", P=P, R=R)
    whole, rng = path.read_bytes(), random.Random(0)
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + rng.choice([1, 1, 999]) :])
        try:
            model = ql.open_problem(path).model
        except ql.InputError:
            continue
        assert model.expected_rewards == pytest.approx(R)
