"""Problems on which a learner with no settings named could go wrong."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import q_learning as ql

FREE_STEPS = ql.parse_map("S...\n.#.T\n...G\n\nG 1\nT -1\nstep 0\ngamma 1")


def hidden(model):
    """The model as a simulator that shows nothing of itself."""
    sizes = {"n_states": model.n_states, "n_actions": model.n_actions}
    return SimpleNamespace(**sizes, reset=model.reset, step=model.step)


@pytest.mark.parametrize("method", ["sarsa", "expected-sarsa", "q-lambda"])
@pytest.mark.parametrize(("world", "best"), [(ql.cliff_walk(), -13), (ql.shortcut(0), 19.8160)])
def test_auto_finds_the_risky_route_that_an_early_fall_would_hide(method, world, best):
    values = [ql.train(world, method=method, seed=seed).verdict.policy_value for seed in range(3)]
    assert np.median(values) == pytest.approx(best, abs=1e-4)


def test_a_prize_behind_a_sure_reward_is_found():
    def outcomes(state, action):
        if action == "quit":
            return [(1, -1, 1, True)]
        return [(1, state + 1, 100 if state == 7 else -1, state == 7)]

    model = ql.model_from_function(outcomes, actions=["quit", "go"], start=0)
    assert ql.train(model).verdict.policy_value == pytest.approx(ql.route_value(8, 100, 0.99))
    assert ql.train(hidden(model)).verdict.mean_return == 93


@pytest.mark.parametrize("seed", range(3))
def test_at_gamma_one_a_tie_with_a_free_loop_goes_to_the_way_out(seed):
    run = ql.train(FREE_STEPS, steps=100_000, seed=seed)
    assert run.verdict.policy_value == 1
    assert ql.greedy_path(FREE_STEPS, run.q).ends
    played = ql.train(hidden(FREE_STEPS.model), gamma=1, steps=30_000, seed=seed)
    assert played.verdict.mean_return == 1


def test_check_says_when_only_ties_are_at_fault():
    verdict = ql.check(FREE_STEPS, ql.solve(FREE_STEPS).q).verdict
    assert (verdict.converged, verdict.policy_value) == (True, 0)
    assert "Breaking ties towards an end" in str(verdict)


def test_a_huge_penalty_does_not_make_every_policy_optimal():
    model = ql.model_from_arrays(np.ones((3, 1, 1)), np.array([[1.5, 1, 1e20]]), costs=True)
    verdict = ql.check(model, np.array([[0, 1, 2.0]]), gamma=0.99).verdict
    assert verdict.policy_loss == pytest.approx(50)
    assert "is not optimal" in verdict.summary


def test_maximisation_bias_is_named_and_double_q_removes_it():
    def outcomes(s, stake):
        return [(0.4, s + stake, float(s + stake == 100)), (0.6, s - stake, 0)]

    gambler = ql.model_from_function(
        outcomes, actions=lambda s: range(1, min(s, 100 - s) + 1), start=50
    )
    assert "--method double-q" in str(ql.train(gambler, gamma=1, steps=10**6).verdict)
    assert ql.train(gambler, gamma=1, method="double-q").verdict.policy_value == pytest.approx(0.4)


class Flickering(gymnasium.Env):
    """One state, whose better action is allowed half the time."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"action_mask": np.int8([1, self.np_random.integers(2)])}

    def step(self, action):
        return 0, float(action), True, False, {}


def test_masks_that_vary_give_no_bound(tmp_path):
    ql.train(Flickering(), steps=200, eval_episodes=10, out=tmp_path / "run")
    verdict = ql.train(Flickering(), resume=tmp_path / "run", steps=201).verdict
    assert not {"error_bound", "estimated_gain"} & verdict.figures.keys()
    assert "different action masks" in str(verdict)


def test_notes_say_what_the_start_is_and_when_it_is_walled_in():
    table = {"s": ["a", "b"], "a": ["x", "x"], "sp": ["b", "g"], "cost": ["$1", "$1,200.50"]}
    solved = ql.solve(table, gamma=1)
    assert solved.values.tolist() == [1201.5, 1200.5, 0]
    assert "a mean over them" in str(solved.verdict)
    assert "a mean over them" not in str(ql.solve(table, start="a").verdict)
    assert "No exit can be reached" in str(ql.solve(ql.parse_map("S.#G\n\nG 1\nstep 0")).verdict)
    assert not ql.solve("maze").verdict.notes
