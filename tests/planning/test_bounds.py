"""Under every criterion and strategy, the truth is inside the bound and the policy earns it."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning.exact_answers import tiny_models, within

from q_learning import InputError
from q_learning.planning.solver import solve_model, table_error_bound

tolerances = st.sampled_from([1e-1, 1e-6, 1e-30])
scaled_models = st.one_of(tiny_models(), tiny_models(rewards=(0, -1e-7, 0.1, -3e6)))


def check(tiny, solution, truth, earned, gamma):
    assert solution.error_bound < 1e-3 or solution.tolerance > 1e-3
    assert solution.converged == (solution.error_bound <= solution.tolerance)
    assert solution.converged or solution.notes
    for state, value in enumerate(truth):
        assert within(solution.values[state], value, solution.error_bound)
        assert value == math.inf or within_loss(earned[state], value, solution.policy_loss_bound)
    for pair in tiny.pairs:
        if truth[pair[0]] < math.inf:
            q = tiny.q(pair, truth, gamma)
            assert within(solution.q[pair], q, solution.error_bound)
            assert solution.optimal_actions[pair] or q < truth[pair[0]]


def within_loss(earned, best, loss):
    return earned == best or earned >= best - Fraction(loss)


@pytest.mark.usefixtures("strategy")
class TestAgainstEnumeration:
    @given(scaled_models, st.sampled_from([0.0, 0.3, 0.9, 0.9999]), tolerances)
    def test_discounted(self, tiny, gamma, tolerance):
        solution = solve_model(tiny.model(), gamma=gamma, tolerance=tolerance)
        exact = Fraction(gamma)
        truth = tiny.best(lambda policy: tiny.values(policy, exact))
        check(tiny, solution, truth, tiny.values(solution.policy, exact), exact)

    @given(st.one_of(tiny_models(), tiny_models(rewards=(0, 0, -1, -1, -2, -3, 1))), tolerances)
    def test_total(self, tiny, tolerance):
        model, gains = tiny.model(), tiny.best(tiny.gains)
        unbounded = tiny.leading_to(gain > 0 for gain in gains)
        truth, starts = tiny.best(tiny.totals), np.flatnonzero(model.start)
        try:
            solution = solve_model(model, gamma=1, tolerance=tolerance)
        except InputError as error:
            message = str(error)
        else:
            assert not unbounded[starts].any()
            truth = [math.inf if up else value for up, value in zip(unbounded, truth, strict=True)]
            check(tiny, solution, truth, tiny.totals(solution.policy), 1)
            return
        if "swings" in message:
            assert (0, -math.inf) in zip(gains, truth, strict=True)
        elif "positive reward" in message:
            assert unbounded[starts].any()
        else:
            assert all(truth[start] == -math.inf for start in starts)

    @given(tiny_models(rewards=(0, 0, 0, 0, -1)))
    def test_the_policy_ends_wherever_an_optimal_one_does(self, tiny):
        truth = tiny.best(tiny.totals)
        if -math.inf in truth:
            return
        optimal = [policy for policy in tiny.policies() if tiny.totals(policy) == truth]
        can_end = np.max([tiny.ending_chances(policy) for policy in optimal], axis=0) == 1
        found = tiny.ending_chances(solve_model(tiny.model(), gamma=1).policy)
        assert (np.array(found)[can_end] == 1).all()

    @given(st.one_of(tiny_models(), tiny_models(ends=False)), tolerances)
    def test_average(self, tiny, tolerance):
        model, truth = tiny.model(), tiny.best(tiny.gains)
        at_starts = {truth[start] for start in np.flatnonzero(model.start)}
        if max(at_starts) - min(at_starts) > 2 * tolerance:
            with pytest.raises(InputError, match="differs between start states"):
                solve_model(model, average=True, tolerance=tolerance)
            model, at_starts = model.with_start(0), {truth[0]}
        elif len(at_starts) > 1:
            return
        solution = solve_model(model, average=True, tolerance=tolerance)
        low, high = solution.gain_bounds
        assert low <= min(at_starts) <= high <= low + max(2 * tolerance, 1e-9)
        for gain, earned, best in zip(
            solution.gains, tiny.gains(solution.policy), truth, strict=True
        ):
            assert within(gain, best, solution.error_bound)
            assert within_loss(earned, best, solution.policy_loss_bound)


@given(scaled_models, st.sampled_from([0.5, 1.0]), st.integers(1, 70))
def test_horizon(tiny, gamma, horizon):
    solution = solve_model(tiny.model(), gamma=gamma, horizon=horizon)
    truth = earned = [0] * tiny.n
    for policy in solution.step_policies[::-1]:
        q = {pair: tiny.q(pair, truth, Fraction(gamma)) for pair in tiny.pairs}
        truth = [max((q[pair] for pair in q if pair[0] == s), default=0) for s in range(tiny.n)]
        earned = [
            tiny.q((state, action), earned, Fraction(gamma)) if action >= 0 else 0
            for state, action in enumerate(policy)
        ]
    assert solution.step_policies.shape == (horizon, tiny.n)
    assert all(within(solution.q[pair], q[pair], solution.error_bound) for pair in q)
    for value, own, best in zip(solution.values, earned, truth, strict=True):
        assert within(value, best, solution.error_bound)
        assert within_loss(own, best, solution.policy_loss_bound)


@given(tiny_models(rewards=(0, -1, -2)), st.sampled_from([0.5, 0.95, 1.0]), st.floats(-3, 3))
def test_a_table_is_within_its_bound(tiny, gamma, noise):
    model = tiny.model()
    truth = tiny.best(tiny.totals if gamma == 1 else lambda p: tiny.values(p, Fraction(gamma)))
    if -math.inf in truth:
        return
    solution = solve_model(model, gamma=gamma)
    table = solution.q + noise * np.random.default_rng(0).random(solution.q.shape)
    bound = table_error_bound(model, table, gamma, solution)
    assert bound <= 2 * abs(noise) / (1 - gamma or 1) + 1e-9
    for pair in zip(*np.nonzero(model.graded), strict=True):
        assert within(table[pair], tiny.q(pair, truth, Fraction(gamma)), bound)
