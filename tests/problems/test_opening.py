import subprocess
import sys

import numpy as np
import pytest

import q_learning as ql
from q_learning.problems.options import ProblemOptions

RING = ql.model_from_arrays(np.roll(np.eye(3), 1, axis=1), [1, 1, 1], states=["a", "b", "c"])


def test_the_source_record_opens_the_problem_again_from_anywhere(tmp_path, monkeypatch):
    (tmp_path / "room").write_text("S..\n..G\n\nG 1")
    monkeypatch.chdir(tmp_path)
    first = ql.open_problem("room", ProblemOptions(slip=0.5, start=np.array([0, 1])))
    monkeypatch.chdir(tmp_path.parent)
    again = ql.open_problem(first.source["name"], ProblemOptions(**first.source["options"]))
    assert (again.world.slip, again.world.start_state) == (0.5, 1)
    assert ql.open_problem(again) is again


def test_a_gymnasium_id_records_its_arguments():
    options = {"env_args": {"map_name": "8x8"}}
    problem = ql.open_problem("FrozenLake-v1", ProblemOptions(**options))
    assert problem.model.n_states == 64
    assert problem.source == {"name": "FrozenLake-v1", "options": options}


def test_options_change_a_copy_of_a_world_or_a_model():
    world = ql.maze()
    assert ql.open_problem(world, ProblemOptions(slip=0.2, start="0,0")).world.start_state == 0
    assert (world.slip, world.cells[3, 0]) == (0, "S")
    model = ql.open_problem(RING, ProblemOptions(goal="c")).model
    assert model.start.tolist() == [0.5, 0.5, 0]
    assert model.terminated.tolist() == [False, True]


@pytest.mark.parametrize(
    ("source", "named", "message"),
    [
        ("missing.csv", {}, "no such file"),
        ("./missing", {}, "no such file"),
        ("my map", {}, "no such file"),
        ("x" * 5000, {}, "Cannot read"),
        ("a\0b", {}, "Cannot read"),
        (".", {}, "not a regular file"),
        (np.eye(2), {}, "model_from_arrays"),
        ("maze", {"rewards": "r.csv"}, "--rewards.*does not apply to a map"),
        ("Taxi-v4", {"slip": 0.1}, "--slip.*does not apply to a simulator"),
        (RING, {"layout": "sas"}, "--layout.*does not apply to a model"),
        ({"s": [0]}, {"slip": 0}, "--slip.*does not apply to a table"),
        (RING, {"start": "d"}, "no state 'd'"),
        (RING, {"start": "a", "goal": "a"}, "is the start"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_opened_is_refused(source, named, message):
    with pytest.raises(ql.InputError, match=message):
        ql.open_problem(source, ProblemOptions(**named))


def test_a_map_loads_neither_gymnasium_nor_duckdb():
    code = "import q_learning, sys; q_learning.open_problem('maze'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"gymnasium", b"duckdb"} & set(loaded.split())
