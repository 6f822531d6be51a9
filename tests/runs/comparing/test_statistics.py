import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from q_learning.runs.comparing import statistics
from q_learning.runs.comparing.outcomes import stretch_means, stretches


@pytest.mark.parametrize("n", [4, 7, 20, 101])
def test_interquartile_mean_and_its_interval_agree_with_scipy(n):
    sample = np.random.default_rng(n).exponential(size=n)
    value, interval = statistics.interquartile_mean(sample)
    assert value == pytest.approx(stats.trim_mean(sample, 0.25))
    if n % 4 == 0:  # SciPy scales by the nominal share trimmed, which is exact only then
        assert interval == pytest.approx(stats.mstats.trimmed_mean_ci(sample, (0.25, 0.25)))


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (3, 10), (10, 10), (77, 1000)])
def test_a_share_has_the_exact_binomial_interval(hits, n):
    value, interval = statistics.share(np.arange(n) < hits)
    assert value == hits / n
    assert interval == pytest.approx(tuple(stats.binomtest(hits, n).proportion_ci()))


@pytest.mark.parametrize(
    ("n", "draw", "truth"),
    [
        (3, lambda rng, n: rng.normal(size=n), 0),
        (100, lambda rng, n: rng.normal(size=n) - 100 * (rng.random(n) < 0.05), -5),
    ],
)
def test_the_mean_interval_covers_with_few_seeds_and_with_rare_disasters(n, draw, truth):
    rng = np.random.default_rng(0)
    intervals = [statistics.mean(draw(rng, n)).interval for _ in range(1000)]
    assert np.mean([low <= truth <= high for low, high in intervals]) > 0.93


@pytest.mark.parametrize("n", [3, 10, 50])
@pytest.mark.parametrize("shared_luck", [0, 1])
def test_the_interval_of_a_beating_chance_covers_it(n, shared_luck):
    rng, covered = np.random.default_rng(n), 0
    truth = stats.norm.cdf(1 / np.sqrt(2 + 2 * shared_luck))
    for _ in range(400):
        first, second = rng.normal(size=(2, n)) + shared_luck * rng.normal(size=n)
        low, high = statistics.beating_chance(first + 1, second).interval
        covered += low <= truth <= high
    assert covered / 400 > 0.92


scores = st.sampled_from([-np.inf, -1.0, 0.0, 2.5, np.nan])


@given(st.lists(st.lists(scores, min_size=5, max_size=5), min_size=1, max_size=4))
def test_beating_chances_count_every_pair_of_runs(rows):
    chances = statistics.beating_chances(statistics.with_ties(np.array(rows)))
    for i, j in np.ndindex(chances.shape):
        wins = [(a > b) + (a == b) / 2 for a in rows[i] for b in rows[j] if a == a and b == b]
        assert chances[i, j] == pytest.approx(np.mean(wins) if wins else np.nan, nan_ok=True)


def test_scores_that_differ_by_rounding_tie():
    low, same, higher = statistics.with_ties(np.array([0.3, 0.1 + 0.2, 0.3000001]))
    assert low == same < higher


def test_a_stretch_without_an_ending_takes_the_episode_under_way():
    returns, ends = np.array([1.0, 3.0, 10.0]), np.array([4, 10, 25])
    assert stretch_means(returns, ends, np.array([0, 10, 20, 30, 40])).tolist() == [2, 10, 10, 10]
    assert np.isnan(stretch_means(returns[:0], ends[:0], stretches(7))).tolist() == [True] * 7
