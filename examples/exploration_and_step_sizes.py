"""Two conditions for convergence, each broken in turn: try everything, and average out noise."""

from pathlib import Path

import numpy as np

import q_learning as ql
from q_learning.views.drawing import draw_curve, finish, new_figure
from q_learning.views.scenery import LINE_COLOURS

BEHAVIOURS = {
    "always random": {"epsilon": 1},
    "random half the time": {"epsilon": 0.5},
    "epsilon 1 to 0.1, quickly": {"epsilon_start": 1, "epsilon_end": 0.1, "epsilon_decay": 0.99},
    "always greedy": {"epsilon": 0},
}
STEP_SIZES = {
    "0.4": {"alpha": 0.4},
    "0.1": {"alpha": 0.1},
    "1 / n^0.6": {"alpha_power": 0.6},
    "1 / n": {"alpha_power": 1},
}
RANDOM = {"preset": "textbook", "epsilon": 1, "episodes": 10_000}

print("Exploration, over 100 seeds. G is the better exit, and E the nearer.")
print(f"  {'':26} return while learning  ends up heading for E")
behaviours = ql.compare(
    "maze", configurations=BEHAVIOURS, preset="textbook", alpha=0.4, episodes=4000, seeds=100
)
for_e = np.isclose(behaviours.columns["policy_value"], ql.route_value(2, 3, 0.95)).mean(axis=1)
for result, share in zip(behaviours.results, for_e, strict=True):
    print(f"  {result['label']:26} {result['learning_return']:21.2f}  {share:21.0%}")

print("\nStep sizes: the table's mean error after 10,000 random episodes, median of 20 seeds")
errors, figure = {}, new_figure(10, 4.2)
for slip, axes in zip((0, 0.2), figure.subplots(1, 2), strict=True):
    runs = ql.compare("maze", slip=slip, configurations=STEP_SIZES, seeds=20, **RANDOM)
    errors[slip] = np.median(runs.columns["mean_error"], axis=1)
    cells = (f"{label}: {error:.2g}" for label, error in zip(STEP_SIZES, errors[slip], strict=True))
    print(f"  slip {slip:<3}  ", ",  ".join(cells))
    for (label, settings), colour in zip(STEP_SIZES.items(), LINE_COLOURS, strict=False):
        curve = ql.train("maze", slip=slip, **settings, **RANDOM).curve
        draw_curve(axes, curve["steps"], curve["mean_error"], label, colour, marker="")
    axes.set(xscale="log", yscale="log", ylim=(0.03 if slip else 1e-6, 10))
    finish(axes, f"Slip {slip}, one seed", "steps", "mean error")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/step_sizes.png")

print("\nUnder chance, a constant step leaves a floor of noise that grows about as its square root")
alphas = np.array([0.05, 0.1, 0.2, 0.4])
runs = ql.compare("maze", slip=0.2, alpha=alphas, seeds=20, **RANDOM)
floors = np.median(runs.columns["mean_error"], axis=1)
for alpha, floor in zip(alphas, floors, strict=True):
    print(f"  alpha {alpha:<4}: error {floor:.2f} = {floor / alpha**0.5:.2f} sqrt(alpha)")

print("\nSaved figures/step_sizes.png")
