import numpy as np
import pytest
from scipy import stats

from q_learning.verdict.intervals import mean_interval, t_interval


def test_students_interval_is_scipys():
    sample = np.array([1.0, 4, 2, 8, 5])
    assert t_interval(sample) == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())


@pytest.mark.parametrize("chance", [0.001, 0.01, 0.03, 0.2, 0.5, 0.99])
def test_a_rare_outcome_does_not_break_the_interval(chance):
    intervals = [mean_interval(1.0 * (np.arange(100) < k), [0, 1]) for k in range(101)]
    holds = [low <= chance <= high for low, high in intervals]
    assert stats.binom.pmf(np.arange(101), 100, chance) @ holds >= 0.95


def test_a_certain_outcome_has_no_width():
    assert mean_interval(np.full(10, -13.0)) == (-13, -13)
