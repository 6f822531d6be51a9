"""How often a tabular fit's interval holds the truth, and what unlabeled rows add.

    python benchmarks/offline_intervals.py [coverage|unlabeled] [LOGS] [PROBLEM...]

Logs are drawn from exact models, so the true value of every policy is known.
"""

import sys
from dataclasses import replace
from itertools import product

import gymnasium
import numba
import numpy as np
from harness import peer_python, print_table

import q_learning as ql
from q_learning.offline.settings import FitSettings
from q_learning.offline.table import BETTER, TOO_LITTLE, fit_table
from q_learning.planning.solver import solve_model
from q_learning.problems.log import Log, Steps

# Problem: gamma, step limit, rows of a small and of a large log.
STUDIES = {
    "FrozenLake": (0.99, 100, 2_000, 200_000),
    "maze": (0.95, 1000, 500, 50_000),
    "Taxi": (0.99, 200, 10_000, 500_000),
    "ICU-Sepsis": (0.99, 500, 10_000, 500_000),
}
SPARSE_MAZE = """\
S...#...
.##.#.#.
.#..#.#.
.#.##.#.
.#....#.
.####.#.
......#G

slip 0.1
"""


@numba.njit
def _walk(offsets, levels, following, ends, policy, start, size, limit, rng):
    states, actions, drawn = np.empty((3, size), np.int64)
    first, step, state = np.zeros(size, np.bool_), 0, 0
    for row in range(size):
        if step == 0:
            state, first[row] = np.searchsorted(start, rng.random() * start[-1]), True
        action = np.searchsorted(policy[state], rng.random() * policy[state, -1])
        pair = state * policy.shape[1] + action
        span = levels[offsets[pair] : offsets[pair + 1]]
        outcome = offsets[pair] + min(np.searchsorted(span, pair + rng.random()), len(span) - 1)
        states[row], actions[row], drawn[row] = state, action, outcome
        state, step = following[outcome], 0 if ends[outcome] or step + 1 == limit else step + 1
    return states, actions, drawn, first


def logger(model, policy, limit):
    """A function from a number of rows and a seed to a log of ``(S, A)`` probabilities."""
    ranks = np.cumsum(model.available.ravel()) - 1
    levels = np.cumsum(model.probabilities) + model.per_transition(np.arange(len(ranks)) - ranks)
    fixed = model.offsets.astype(np.int64), levels, model.next_states, model.terminated
    fixed += policy.cumsum(axis=1), model.start.cumsum()

    def log(size, seed):
        state, action, drawn, first = _walk(*fixed, size, limit, np.random.default_rng(seed))
        outcome = model.rewards[drawn], model.next_states[drawn], model.terminated[drawn]
        starts = np.bincount(state[first], minlength=model.n_states)
        steps = Steps(state, action, *outcome, first)
        return Log("log", model.states, model.actions, steps, starts=starts)

    return log


def sepsis():
    """The model and its clinicians' policy. States 713 to 715 are death, survival and after."""
    folder = peer_python("sepsis", "--no-deps", "icu-sepsis").parents[1]
    data = np.load(next(folder.glob("lib/*/site-packages/icu_sepsis/envs/assets/dynamics.npz")))
    chances = data["tx_mat"][:713]
    where = np.nonzero(chances)
    model = ql.TabularModel.from_transitions(
        *where, chances[where], data["r_mat"][where], states=range(716), start=data["d_0"]
    )
    return model, data["expert_policy"]


def problem(name):
    """A model, and the name and probabilities of the policy that is usually logged on it."""
    if name == "ICU-Sepsis":
        model, clinicians = sepsis()
        return model, "clinicians", clinicians
    if name == "maze":
        model = ql.maze(slip=0.2).model
    else:
        ids = {"FrozenLake": "FrozenLake-v1", "Taxi": "Taxi-v4"}
        model = ql.model_from_gymnasium(gymnasium.make(ids[name]))
    return model, "random", np.full(model.available.shape, 1 / model.n_actions)


def true_value(model, policy, gamma):
    return float(model.start @ ql.evaluate_policy(model, policy, gamma))


def saved_policy(fit):
    return np.where(fit.policy < 0, fit.visits.sum(axis=0).argmax(), fit.policy)


def coverage(logs, names):
    rows = []
    for name in names or STUDIES:
        (model, usual, policy), (gamma, limit, *sizes) = problem(name), STUDIES[name]
        best = solve_model(model, gamma=gamma)
        worst = -solve_model(replace(model, rewards=-model.rewards), gamma=gamma).start_value
        near = 0.98 * np.eye(model.n_actions)[best.policy] + 0.02 / model.n_actions
        for behaviour, chances in ((usual, policy), ("epsilon 0.02", near)):
            draw, logged = logger(model, chances, limit), true_value(model, chances, gamma)
            for size in sizes:
                fits = [fit_table(draw(size, k), FitSettings(gamma=gamma)) for k in range(logs)]
                truth = np.array([true_value(model, saved_policy(fit), gamma) for fit in fits])
                low, high = np.array([fit.estimate.interval for fit in fits]).T
                outcomes = np.array([fit.outcome for fit in fits])
                shares = (
                    (low - 1e-9 <= truth) & (truth <= high + 1e-9),
                    (outcomes == BETTER) & (truth <= logged),
                    outcomes == BETTER,
                    outcomes == TOO_LITTLE,
                    truth >= best.start_value - 0.02 * abs(best.start_value),
                )
                width, values = np.median(high - low), (logged, np.median(truth))
                rows.append(
                    [name, behaviour, f"{size:,}", *(f"{share.mean():.1%}" for share in shares)]
                    + [f"{width:.3g} ({width / (best.start_value - worst):.0%})"]
                    + [f"{value:.3f}" for value in values]
                )
                if (name, behaviour, size) == ("FrozenLake", "random", 200_000):
                    print(f"FrozenLake: {np.mean(high - low < 0.12):.1%} narrower than 0.12")
        print(f"{name}: policies are worth {worst:.4f} to {best.start_value:.4f}")
    header = ["Problem", "Logged policy", "Rows", "Interval holds", 'False "better"', '"better"']
    header += ['"too little data"', "Within 2% of optimal", "Median width (of range)"]
    print_table([*header, "Logged value", "Median true value"], rows)


def unlabeled(seeds, _):
    """A few labelled rows from a fair policy, and 50,000 unlabeled random rows from any start."""
    rows = []
    for rewards, size in product(("step 0\nG 1", "step -1\nG -1"), (200, 600)):
        model, gamma = ql.parse_map(SPARSE_MAZE + rewards).model, 0.95
        fair = 0.4 * np.eye(4)[solve_model(model, gamma=gamma).policy] + 0.15
        labelled = logger(model, fair, 1000)
        wandering = logger(model.with_start(None), np.full(fair.shape, 0.25), 100)
        found = {"none": [], "50,000": [], "50,000, reweighted": []}
        for seed in range(seeds):
            log, extra = labelled(size, seed), wandering(50_000, 10**6 + seed).steps
            shared = replace(log, unlabeled=replace(extra, reward=np.full(len(extra), np.nan)))
            for (name, results), each in zip(found.items(), (log, shared, shared), strict=True):
                fit = fit_table(each, FitSettings(gamma=gamma, reweight="reweighted" in name))
                truth = true_value(model, saved_policy(fit), gamma)
                results.append((truth, fit.estimate.value, *fit.estimate.interval))
        alone = np.array(found["none"])[:, 0]
        for name, results in found.items():
            truth, estimate, low, high = np.array(results).T
            held = np.sum((low <= truth) & (truth <= high))
            moved = f"{np.sum(truth > alone + 1e-9)}, {np.sum(truth < alone - 1e-9)}"
            case = rewards.replace("\n", ", "), size, name
            rows.append([*case, f"{truth.mean():.3f}", moved, f"{estimate.mean():.3f}", held])
        print(f"Optimum: {solve_model(model, gamma=gamma).start_value:.3f}")
    header = ["Rewards", "Labelled rows", "Unlabeled rows", "Mean true value"]
    print_table([*header, "Seeds better, worse", "Mean estimate", "Interval holds"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] != ["unlabeled"]:
        coverage(int(sys.argv[2]) if sys.argv[2:] else 200, sys.argv[3:])
    if sys.argv[1:2] != ["coverage"]:
        unlabeled(int(sys.argv[2]) if sys.argv[2:] else 20, ())
