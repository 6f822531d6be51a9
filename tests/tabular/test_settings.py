import pytest

import q_learning as ql
from q_learning.tabular.settings import TabularSettings


def used(**named):
    return TabularSettings(**named).resolved(0.9, 100).as_dict()


def test_the_textbook_preset():
    expected = {"episodes": 10_000, "alpha": 1, "alpha_power": 0.6, "initial_value": 0}
    expected |= {"epsilon_start": 1, "epsilon_decay": 0.9995, "epsilon_end": 0.05}
    assert expected.items() <= used(preset="textbook").items()


def test_a_named_setting_overrides_only_itself():
    assert used(preset="textbook", epsilon_end=0.2) == used(preset="textbook") | {
        "epsilon_end": 0.2
    }
    assert used(alpha=0.3) == used() | {"alpha": 0.3, "alpha_power": 0, "alpha_offset": 0}
    assert used(alpha=0.3, alpha_power=0.7)["alpha_power"] == 0.7
    assert used(epsilon=0.5, epsilon_decay=0.9)["epsilon_start"] == 0.5
    assert "initial_value" not in used(epsilon=0.1)
    assert used(alpha=0.3, epsilon=0.1)["initial_value"] == 0


@pytest.mark.parametrize(
    ("problem", "named", "gamma"),
    [
        ("cliff", {"preset": "textbook"}, 1),
        (ql.parse_map("SG\n\nG 1"), {}, 1),
        (ql.parse_map("SG\n\nG 1"), {"preset": "textbook"}, 0.95),
        (ql.parse_map("SG\n\nG 1\nstep 0"), {}, 0.99),
        ("FrozenLake-v1", {}, 0.99),
        ("maze", {"gamma": 0}, 0),
    ],
)
def test_the_default_discount(problem, named, gamma):
    assert ql.train(problem, steps=10, **named).verdict.gamma == gamma


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"gamma": 1.5}, r"gamma \(--gamma\) must be at least 0 and at most 1, got 1.5"),
        ({"alpha": float("nan")}, "alpha .* finite"),
        ({"alpha": 0}, "above 0"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": 5, "episodes": 5}, "not both"),
        ({"alpah": 0.1}, "Did you mean 'alpha'"),
        ({"method": "sarssa"}, "Did you mean 'sarsa'"),
        ({"trace_decay": 0.5}, "applies only to q-lambda"),
        ({"epsilon_start": 0.1, "epsilon_end": 0.5}, "above its start"),
        ({"method": "sarsa", "batch_size": 8}, "applies to a network"),
        ({"method": "dqn", "alpha": 0.1}, "applies to a table"),
        ({"bins": 4}, "real-valued"),
    ],
)
def test_bad_settings_are_named(named, message):
    with pytest.raises(ql.InputError, match=message):
        ql.train("maze", **named)


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ("shortcut", {"slip": 0}),
        ("cliff", {}),
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {}),
    ],
)
def test_auto_needs_no_tuning(problem, options):
    opened = ql.open_problem(problem, ql.ProblemOptions(**options))
    for seed in range(3):
        verdict = ql.train(opened, seed=seed).verdict
        assert verdict.policy_value == pytest.approx(verdict.optimal_value, rel=0.01)
        assert (verdict.stopped == "optimal") <= (verdict.outcome == "optimal")
