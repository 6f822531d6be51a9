"""Three signs that a table has converged, all false, and one that is a proof.

The proof is the Bellman residual r, the largest gap between an entry and its own backup: no entry
is further than r / (1 - gamma) from the truth. It needs the model, but not the answer.
"""

from pathlib import Path

import numpy as np

import q_learning as ql
from q_learning.views.drawing import draw_curve, draw_level, finish, new_figure
from q_learning.views.map_drawing import draw_map
from q_learning.views.scenery import BLUE, GREY, ORANGE

GAMMA, TOLERANCE = 0.95, 5e-5
maze = ql.maze()
run = ql.train(maze, alpha=0.4, epsilon=1, episodes=5000, track=True)
track = run.track
certificate = track.residual / (1 - GAMMA)

signs = {
    "An episode changes no entry by 5e-5": ql.first_below(track.max_change, TOLERANCE),
    "The policy is right in every state, for good": ql.settled_from(track.optimal_everywhere),
    "The true error is under 5e-5": ql.first_below(track.max_error, TOLERANCE),
    "The certificate proves that it is": ql.first_below(certificate, TOLERANCE),
}
print(f"{'':46}episode  true error  certificate")
for sign, episode in signs.items():
    error, proven = track.max_error[episode - 1], certificate[episode - 1]
    print(f"{sign:46}{episode:7,}  {error:10.2g}  {proven:11.3g}")

# Values that rise smoothly towards an exit look finished long before they are.
early = ql.train(maze, alpha=0.1, epsilon=1, episodes=400)
error, proven = early.verdict.max_error, ql.bellman_residual(maze, early.q, GAMMA) / (1 - GAMMA)
print(f"{'Another run has a table that looks plausible':46}{400:7}  {error:10.2g}  {proven:11.3g}")

Path("figures").mkdir(exist_ok=True)
figure, episodes = new_figure(), np.arange(1, run.episodes + 1)
axes = figure.subplots()
draw_curve(axes, episodes, track.max_change, "largest change", GREY, linewidth=0.4, alpha=0.5)
draw_curve(axes, episodes, certificate, "certificate", ORANGE)
draw_curve(axes, episodes, track.max_error, "true error", BLUE)
draw_level(axes, TOLERANCE, "four decimals")
axes.set(yscale="log", ylim=(1e-10, 1e3))
finish(axes, "Only the certificate stays above the true error", "episode")
figure.savefig("figures/convergence.png")

figure = new_figure(8, 4.4)
tables = {"Plausible": early.q, "True": run.optimum.q}
for (title, q), axes in zip(tables.items(), figure.subplots(1, 2), strict=True):
    draw_map(axes, maze, q.max(axis=1), ql.optimal_actions(q), limits=(0, 12), title=title)
figure.savefig("figures/plausible.png")
print("\nSaved figures/convergence.png and figures/plausible.png")
