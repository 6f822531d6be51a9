"""Results that vary from run to run, against their published distributions.

Bands are about four standard errors wide, so they hold for any choice of seeds.
"""

import numpy as np
import pytest
from scipy import stats

import q_learning as ql
from q_learning.tabular.session import Session
from q_learning.tabular.settings import TabularSettings
from q_learning.verdict.exact import Grader


def learners(world, seeds, **named):
    """Finished textbook learners, without the cost of a verdict for each."""
    problem = ql.open_problem(world)
    grader = Grader.of(problem, world.default_gamma)
    for seed in range(seeds):
        settings = TabularSettings(preset="textbook", seed=seed, **named)
        session = Session(problem, settings, grader=grader, record=False)
        while not session.finished:
            session.advance()
        yield session.learner, grader


def plausible(hits, trials, share):
    return stats.binomtest(int(hits), trials, share).pvalue > 1e-4


@pytest.mark.parametrize(
    ("alpha", "quantiles"),
    [(0.4, (1705, 2492, 3418)), (0.7, (721, 1226, 1881)), (1, (79, 244, 569))],
)
def test_episodes_until_the_maze_converges(alpha, quantiles):
    # In a deterministic world the largest error never rises, so its value at an episode tells
    # whether it has been below the threshold by then.
    for episodes, share in zip(quantiles, (0.05, 0.5, 0.95), strict=True):
        runs = learners(ql.maze(), 100, alpha=alpha, epsilon=1, episodes=episodes)
        done = sum(grader.errors(learner.q()).max() < 5e-5 for learner, grader in runs)
        assert plausible(done, 100, share)


def test_a_random_walk_in_the_maze():
    run = ql.train("maze", alpha=0.4, epsilon=1, episodes=200_000)
    assert run.returns.mean() == pytest.approx(-19.51, abs=0.25)
    assert (run.lengths > 50).mean() == pytest.approx(0.135, abs=0.004)


@pytest.mark.parametrize(
    ("exploring", "share"),
    [
        ({"epsilon": 0.5}, 0.02),
        ({"epsilon_start": 1, "epsilon_end": 0.1, "epsilon_decay": 0.99}, 0.73),
        ({"epsilon": 0}, 0.999),
    ],
)
def test_too_little_exploration_heads_for_the_near_exit(exploring, share):
    world = ql.maze()
    runs = learners(world, 200, alpha=0.4, episodes=4000, **exploring)
    ends = [world.letters[ql.greedy_path(world, learner.q()).states[-1]] for learner, _ in runs]
    assert plausible(ends.count("E"), 200, share)


@pytest.mark.parametrize(
    ("sizes", "error"),
    [
        ({"alpha": 0.4}, 0.46),
        ({"alpha": 0.1}, 0.22),
        ({"alpha_power": 0.6}, 0.079),
        ({"alpha_power": 1}, 0.62),
    ],
)
def test_the_noise_floor_under_slip(sizes, error):
    runs = learners(ql.maze(slip=0.2), 60, epsilon=1, episodes=10_000, **sizes)
    errors = [grader.errors(learner.q()).mean() for learner, grader in runs]
    assert np.median(errors) == pytest.approx(error, rel=0.25)


@pytest.mark.parametrize(
    ("method", "mean", "spread"), [("q-learning", -49.8, 4.1), ("sarsa", -25.3, 3.2)]
)
def test_returns_while_learning_on_the_cliff(method, mean, spread):
    runs = learners(ql.cliff_walk(), 400, method=method, alpha=0.4, epsilon=0.1, episodes=500)
    late = [learner.episode_means()[0][200:].mean() for learner, _ in runs]
    assert np.mean(late) == pytest.approx(mean, abs=1)
    assert np.std(late) == pytest.approx(spread, rel=0.35)


@pytest.mark.parametrize(
    ("slip", "initial", "share"), [(0.1, 0, 0.99), (0, 0, 0.01), (0, 50, 0.999)]
)
def test_the_textbook_preset_on_the_shortcut(slip, initial, share):
    runs = learners(ql.shortcut(slip), 50, initial_value=initial)
    optimal = sum(g.is_optimal(g.policy_value(ql.greedy_policy(run.q()))) for run, g in runs)
    assert plausible(optimal, 50, share)


def test_a_time_limit_leaves_no_error():
    run = ql.train("maze", alpha=0.4, epsilon=1, episodes=10_000, max_steps=50)
    assert run.lengths.max() == 50
    assert run.verdict.max_error < 5e-5


def test_planning_learns_the_dyna_maze_in_fewer_episodes():
    rows = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
    world = ql.parse_map("\n".join([*rows, "", "step 0", "G 1", "gamma 0.95"]))
    needed = []
    for steps in (0, 5, 50):
        named = {"planning_steps": steps, "alpha": 0.1, "epsilon": 0.1, "episodes": 60}
        runs = learners(world, 30, method="dyna-q", max_steps=10**5, **named)
        needed.append(ql.first_below(np.mean([r.episode_means()[1] for r, _ in runs], axis=0), 25))
    # Sutton and Barto report about 25, 5 and 3 episodes.
    assert 18 <= needed[0] <= 40
    assert needed[0] > 2 * needed[1] > 2 * needed[2] > 0
    assert needed[2] <= 4


def test_the_windy_grid_takes_15_moves():
    wind = [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    row, column, action = np.indices((7, 10, 4)).reshape(3, -1)
    down, right = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[action].T
    after = (row + down - np.take(wind, column)).clip(0, 6) * 10 + (column + right).clip(0, 9)
    model = ql.TabularModel.from_transitions(
        row * 10 + column, action, after, 1.0, -1.0, after == 37, start=30
    )
    for method in ("q-learning", "sarsa"):
        assert len(ql.greedy_path(model, ql.train(model, method=method, gamma=1).q)) == 15


def test_double_q_learning_removes_the_maximisation_bias():
    # From A, left leads to B, whose ten actions pay N(-0.1, 1); right ends with 0.
    rewards = -0.1 + stats.norm.ppf((np.arange(200) + 0.5) / 200)
    rows = [(0, 0, 1, 1.0, 0.0, False), (0, 1, 2, 1.0, 0.0, True)]
    rows += [(1, action, 2, 1 / 200, r, True) for action in range(10) for r in rewards]
    problem = ql.open_problem(ql.TabularModel.from_transitions(*zip(*rows, strict=True), start=0))
    grader, left = Grader.of(problem, 1.0), {}
    for method in ("q-learning", "double-q"):
        went = []
        for seed in range(300):
            named = {"alpha": 0.1, "epsilon": 0.1, "gamma": 1, "episodes": 300, "seed": seed}
            session = Session(
                problem, TabularSettings(method=method, **named), grader=grader, record=False
            )
            while not session.finished:
                session.advance()
            went.append(session.learner.episode_means()[1] == 2)
        left[method] = np.mean(went, axis=0)
    assert left["q-learning"][15:40].mean() > 0.8
    assert left["double-q"][15:40].mean() < 0.45
    assert left["double-q"][-50:].mean() < 0.1 < left["q-learning"][-50:].mean()
