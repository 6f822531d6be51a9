from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import q_learning as ql
from q_learning.offline.reweighting import unlabeled_weights
from q_learning.offline.settings import FitSettings
from q_learning.offline.table import fit_table
from q_learning.offline.tally import Tally
from q_learning.problems.labels import Labels
from q_learning.problems.log import Log, Steps

PLAIN = {"holdout": 0, "caution": 0, "min_rows": 1}


def table(*rows, names=("state", "action", "reward", "next_state", "terminated")):
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def unpaid(*rows):
    return table(*rows, names=("state", "action", "next_state", "terminated"))


def value(run, state):
    return run.values[run.states.find(state)]


def simulated(model, policy, episodes, rng):
    """Whole episodes, all stepped at once."""
    levels = np.zeros((model.available.size, model.widest_row))
    for pair in np.flatnonzero(model.available):
        chances = model.probabilities[model.offsets[pair] : model.offsets[pair + 1]]
        levels[pair] = np.pad(chances, (0, model.widest_row - len(chances))).cumsum()
    ids, state = np.arange(episodes), rng.choice(model.n_states, episodes, p=model.start)
    starts, parts = np.bincount(state, minlength=model.n_states), []
    while len(ids):
        action = (policy[state].cumsum(1)[:, :-1] < rng.random((len(ids), 1))).sum(1)
        pair = state * model.n_actions + action
        drawn = model.offsets[pair] + (levels[pair] < rng.random((len(ids), 1))).sum(1)
        parts.append((ids, state, action, drawn))
        going = ~model.terminated[drawn]
        ids, state = ids[going], model.next_states[drawn][going]
    columns = np.concatenate(parts, axis=1)
    ids, state, action, drawn = columns[:, np.argsort(columns[0], kind="stable")]
    outcome = model.rewards[drawn], model.next_states[drawn], model.terminated[drawn]
    steps = Steps(state, action, *outcome, first=np.diff(ids, prepend=-1) > 0)
    return Log("log", model.states, model.actions, steps, starts=starts)


def bandit(actions, rewards):
    zeros = np.zeros(len(actions), int)
    steps = Steps(zeros, actions, rewards * 1.0, zeros, zeros == 0, zeros == 0)
    labels = Labels(range(1)), Labels(range(actions.max() + 1))
    return Log("log", *labels, steps, starts=np.array([len(zeros)]))


def test_an_unseen_action_never_wins():
    run = ql.fit(table(("A", "x", -1, "Z", 1), ("B", "y", 0, "Z", 1)))
    assert (run.act("A"), value(run, "A"), run.act("B")) == ("x", -1, "y")
    assert run.verdict.outcome == "too little data"


def test_a_state_with_no_rows_is_not_assumed_to_be_good():
    rows = [("A", "leave", -1, "unknown", 0), ("A", "pay", -3, "Z", 1)] * 20
    run = ql.fit(table(*rows), gamma=0.9)
    assert run.act("A") == "pay"
    assert run.q[run.states.find("A"), run.actions.find("leave")] == pytest.approx(-1 - 0.9 * 10)
    assert "No row leaves these states" in run.verdict.notes[0]
    with pytest.warns(ql.UnseenStateWarning):
        assert run.act("unknown") in ("leave", "pay")


def test_thin_evidence_keeps_the_logged_action():
    rows = [("A", "usual", 1, "Z", 1)] * 50 + [("A", "rare", 9, "Z", 1)] * 3
    assert ql.fit(table(*rows)).act("A") == "usual"
    assert ql.fit(table(*rows), min_rows=3).act("A") == "rare"


def test_a_rarer_action_must_win_by_more_than_its_noise():
    rows = [("A", "usual", r, "Z", 1) for r in (-5, 5)] * 500
    rows += [("A", "rare", r, "Z", 1) for r in (-4, 6)] * 10
    assert ql.fit(table(*rows), holdout=0).act("A") == "usual"
    assert ql.fit(table(*rows), holdout=0, caution=0).act("A") == "rare"


def test_with_no_caution_it_is_the_fixed_point_of_batch_q_learning():
    rng = np.random.default_rng(0)
    state, action, following = rng.integers(6, size=400), *rng.integers((3, 6), size=(400, 2)).T
    reward, ended, q = rng.normal(size=400), rng.random(400) < 0.1, np.zeros((6, 3))
    pair = state * 3 + action
    for _ in range(300):
        targets = reward + 0.9 * ~ended * q[following].max(axis=1)
        q = (np.bincount(pair, targets) / np.bincount(pair)).reshape(6, 3)
    log = {"s": state, "a": action, "r": reward, "sp": following, "terminated": ended}
    run = ql.fit(log, gamma=0.9, **PLAIN)
    np.testing.assert_allclose(run.q, q, atol=1e-8)
    assert run.visits.ravel().tolist() == np.bincount(pair).tolist()


def test_unseen_pairs_widen_the_interval_both_ways():
    rows = [("A", "go", 0, "B", 0), ("B", "x", 0, "Z", 1)] * 500
    rows += [("C", "x", -5, "Z", 1), ("D", "x", 5, "Z", 1)]
    seen = ql.fit(table(*rows), start="A", gamma=1).verdict.policy_value_interval
    assert -0.2 < seen[0] < 0 < seen[1] < 0.2
    rows += [("A", "go", 0, "nowhere", 0)] * 500
    low, high = ql.fit(table(*rows), start="A", gamma=1).verdict.policy_value_interval
    assert (low, high) == pytest.approx((-2.75, 2.75), abs=0.3)


def test_the_interval_is_the_textbook_one_where_that_applies():
    rewards = np.random.default_rng(1).normal(3, 2, 40_000)
    low, high = fit_table(bandit(np.zeros(40_000, int), rewards)).estimate.interval
    assert high - low == pytest.approx(2 * 1.96 * 2 / np.sqrt(20_000), rel=0.03)


def test_the_winners_curse_does_not_reach_the_interval():
    rng = np.random.default_rng(2)
    fits = [fit_table(bandit(np.arange(3000) % 50, rng.normal(size=3000))) for _ in range(60)]
    assert np.mean([fit.q.max() for fit in fits]) > 0.25  # every action is really worth 0
    assert abs(np.mean([fit.estimate.value for fit in fits])) < 0.08
    assert sum(fit.estimate.interval[0] <= 0 <= fit.estimate.interval[1] for fit in fits) >= 54
    assert sum(fit.outcome == "better" for fit in fits) <= 3


def test_rows_that_all_agree_still_allow_for_a_rare_loss():
    actions, rewards = np.repeat([0, 1], [100, 2]), np.repeat([0, -100], [100, 2])
    assert fit_table(bandit(actions, rewards)).estimate.interval[0] < -5


@pytest.mark.parametrize(("epsilon", "episodes"), [(1, 15), (1, 400), (0.02, 100)])
def test_intervals_hold_the_truth_on_the_slippery_maze(epsilon, episodes):
    model, rng = ql.maze(slip=0.2).model, np.random.default_rng(3)
    policy = (1 - epsilon) * np.eye(4)[ql.solve(model, gamma=0.95).policy] + epsilon / 4
    logged, held, false, logged_held = (
        model.start @ ql.evaluate_policy(model, policy, 0.95),
        0,
        0,
        0,
    )
    for _ in range(30):
        fit = fit_table(simulated(model, policy, episodes, rng), FitSettings(gamma=0.95))
        truth = model.start @ ql.evaluate_policy(model, fit.policy.clip(0), 0.95)
        held += fit.estimate.interval[0] <= truth <= fit.estimate.interval[1]
        logged_held += fit.logged.interval[0] <= logged <= fit.logged.interval[1]
        false += fit.outcome == "better" and truth <= logged
    assert min(held, logged_held) >= 26
    assert false <= 1
    if episodes == 400:
        assert (fit.outcome, fit.estimate.value) == ("better", pytest.approx(2.5292, abs=0.8))


def test_the_logged_value_of_a_mixed_log_is_its_mean_return():
    quick, slow = [("A", "end", 1, "Z", 1)], [("A", "wait", 0, "A", 0)] * 9
    run = ql.fit(table(*(quick + slow + quick) * 50), gamma=0.5)
    assert run.verdict.logged_value == pytest.approx((1 + 0.5**9) / 2)


def test_at_gamma_1_the_policy_ends_and_the_unseen_has_no_floor():
    rows = [("A", "stay", -1, "A", 0), ("A", "exit", -1, "Z", 1)] * 20
    run = ql.fit(table(*rows), gamma=1)
    assert (run.act("A"), run.verdict.policy_value) == ("exit", pytest.approx(-1))
    run = ql.fit(table(*rows, *[("A", "exit", -1, "B", 0)] * 20), gamma=1)
    assert run.verdict.policy_value_interval[0] == -np.inf
    with pytest.raises(ql.InputError, match=r"gamma .* must be below 1"):
        ql.fit(table(("A", "stay", -1, "A", 0)), gamma=1)


def test_a_log_that_never_paid_says_nothing():
    verdict = ql.fit(table(*[("A", "x", 0, "Z", 1)] * 99)).verdict
    assert (verdict.outcome, verdict.policy_value_interval) == (
        "too little data",
        (-np.inf, np.inf),
    )


def test_costs_mirror_rewards():
    rows = [("A", "cheap", c, "Z", 1) for c in (1, 2)] * 99 + [("A", "dear", 9, "Z", 1)] * 99
    paid = table(*rows)
    costs = ql.fit(paid, cost_column="reward")
    rewards = ql.fit(paid | {"reward": [-cost for cost in paid["reward"]]})
    assert (costs.act("A"), value(costs, "A"), costs.verdict.outcome) == ("cheap", 1.5, "better")
    low, high = rewards.verdict.policy_value_interval
    assert costs.verdict.policy_value_interval == (-high, -low)


@pytest.mark.parametrize("reweight", [False, True])
def test_unlabeled_rows_lead_to_a_reward_that_few_rows_show(reweight):
    labelled = table(*[("A", "quit", 0, "Z", 1), ("C", "on", 1, "Z", 1)] * 4)
    extra = unpaid(*[("A", "on", "B", 0), ("B", "on", "C", 0), ("C", "on", "Z", 1)] * 50)
    assert ql.fit(labelled).act("A") == "quit"
    run = ql.fit(labelled, unlabeled=extra, gamma=0.9, reweight=reweight)
    assert (run.act("A"), value(run, "A")) == ("on", pytest.approx(0.81))


def test_unlabeled_rows_are_not_free_where_rewards_are_negative():
    labelled = table(*[("A", "pay", -1, "Z", 1), ("B", "pay", -4, "Z", 1)] * 20)
    extra = unpaid(*[("A", "other", "Z", 1)] * 20)
    run = ql.fit(labelled, unlabeled=extra)
    assert run.q[run.states.find("A")].tolist() == [-1, -4]
    assert ql.fit(labelled, unlabeled=extra, reward_range=(-9, 0)).q[0].tolist() == [-1, -9]
    with pytest.raises(ql.InputError, match="own range, -4 to -1"):
        ql.fit(labelled, reward_range=(-2, 0))


def test_reweighting_favours_rows_of_high_value():
    weights = unlabeled_weights(np.array([-1.0, 0, 1, -9, 0, 9]), np.array([1, 1, 1, 0, 0, 0]))
    assert weights[3:] == pytest.approx([0.01, 0.5, 1], abs=1e-4)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1), st.floats(0, 0.9))
def test_a_split_deals_each_pairs_rows_and_leaves_one_to_choose_by(rows, holdout):
    state, action, reward, following = np.array(rows).T
    tally = Tally.of(Steps(state, action, reward * 1.0, following, reward == 0), 4, 4)
    kept, held = tally.split(holdout, 0)
    assert (kept.rows + held.rows == tally.rows).all()
    assert min(kept.rows.min(), held.rows.min()) >= 0
    totals = np.bincount(state * 4 + action, minlength=16)
    assert (np.bincount(held.pair, held.rows, 16) == np.floor(totals * holdout)).all()


def test_a_split_of_means_varies_as_a_split_of_their_rows_would():
    one = np.zeros(1, int)
    steps = Steps(one, one, one + 5.0, one, one == 0, None, one + 100, np.array([[396.0, 0, 9]]))
    tally = Tally.of(steps, 1, 1)
    means = np.array([[part.reward[0] for part in tally.split(0.5, k)] for k in range(1000)])
    assert means.mean(axis=1) == pytest.approx(5)
    assert means[:, 1].std() == pytest.approx(2 * np.sqrt(1 / 50 - 1 / 100), rel=0.1)
    assert replace(tally, scatter=one * 0.0).split(0.5, 0)[1].reward == 5


def test_the_default_seed_does_not_favour_the_same_outcomes_in_every_log():
    rng = np.random.default_rng(4)
    fits = [fit_table(bandit(np.zeros(400, int), rng.random(400) < 0.5)) for _ in range(40)]
    assert 10 <= sum(fit.estimate.value > fit.logged.value for fit in fits) <= 30
