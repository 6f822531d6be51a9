import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import q_learning as ql
from q_learning.planning.solver import solve_model
from q_learning.problems import functions


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["model"]


def test_the_gambler():
    solution = solve_model(example("gambler"), gamma=1.0)
    assert solution.values[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-6)
    assert np.flatnonzero(solution.q[64] > solution.values[64] - 1e-5).tolist() == [0, 11, 14, 36]
    assert solution.policy[64] in (11, 14, 36)


def test_jacks_car_rental():
    values = solve_model(example("car_rental"), gamma=0.9).values
    assert values[[0, -1]] == pytest.approx([421.414063, 636.989607], abs=1e-5)


def test_the_inventory_policy_fills_up_to_one_level_when_stock_is_low():
    model = example("inventory")
    orders = solve_model(model, gamma=0.98).policy
    low = np.flatnonzero(orders)
    assert model.costs
    assert 0 < len(low) == low[-1] + 1 < model.n_states
    assert len(set(low + orders[low])) == 1


def test_sutton_and_bartos_grid_under_the_random_policy():
    def move(cell, step):
        return [(1, tuple(np.clip(np.add(cell, step), 0, 3).tolist()), -1)]

    def steps(cell):
        return [] if cell in ((0, 0), (3, 3)) else [(-1, 0), (0, 1), (1, 0), (0, -1)]

    model = ql.model_from_function(move, actions=steps, starts={(1, 1): 0.75, (0, 3): 0.25})
    assert model.start[[3, 5]].tolist() == [0.25, 0.75]
    moves = model.continuation.toarray().reshape(16, 4, 16).mean(axis=1)
    values = np.linalg.solve(np.eye(16) - moves, model.expected_rewards.mean(axis=1))
    assert values[:4] == pytest.approx([0, -14, -20, -22])


def test_only_what_an_episode_can_reach_is_explored():
    table = {
        "a": [(0.5, "b", 1, True), (0.25, "end", 0, True), (0.25, "c", 0), (0, "never", 0)],
        "c": [(1, "b", 0)],
        "b": [(1, "b", 4, True)],
    }
    model = ql.model_from_function(lambda state, _: table[state], actions=["go"], start="a")
    assert list(model.states) == ["a", "b", "end", "c"]
    assert solve_model(model, gamma=0.5).values == pytest.approx([0.75, 4, 0, 2])


@pytest.mark.parametrize(
    ("outcomes", "named", "message"),
    [
        (lambda s, a: [(1, s + 1, 0)], {"max_states": 50}, "more than 50 states.*max_states"),
        (lambda s, a: itertools.repeat((0, 0, 0)), {}, "more than 100 outcomes"),
        (lambda s, a: [], {"actions": itertools.count()}, "more than 1,000,000 actions"),
        (lambda s, a: (1, 0, 0), {}, "State 0, action 'go': expected a list of"),
        (lambda s, a: [(1, [0], 0)], {}, "hashable"),
        (lambda s, a: [(1, 0, "much")], {}, "'much'"),
        (lambda s, a: [(0.5, 0, 0)], {}, "state 0, action go add up to 0.5"),
        (lambda s, a: None, {}, "outcomes must come as a list"),
        (lambda s, a: [], {}, "no transitions"),
        (lambda s, a: [], {"start": [0, 1]}, "several states as starts"),
        (lambda s, a: [], {"start": None}, "Name either"),
    ],
)
def test_a_bad_function_is_refused(outcomes, named, message, monkeypatch):
    monkeypatch.setattr(functions, "MAX_OUTCOMES", 100)
    with pytest.raises(ql.InputError, match=message):
        ql.model_from_function(outcomes, **{"actions": ["go"], "start": 0} | named)


def test_the_functions_own_error_is_not_hidden():
    def outcomes(state, action):
        yield 1, state + action, 0

    with pytest.raises(TypeError, match="unsupported operand"):
        ql.model_from_function(outcomes, actions=["go"], start=0)
