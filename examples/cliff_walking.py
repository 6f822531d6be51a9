"""Q-learning learns the best route and falls off it; SARSA learns a route that suits a wanderer."""

from pathlib import Path

import gymnasium
import numpy as np

import q_learning as ql
from q_learning.views.drawing import draw_band, draw_level, finish, new_figure
from q_learning.views.map_drawing import draw_map
from q_learning.views.scenery import BLUE, ORANGE

ALPHA, EPSILON, RIGHT, DOWN = 0.4, 0.1, 1, 2
SETTINGS = {"preset": "textbook", "alpha": ALPHA, "epsilon": EPSILON, "episodes": 500}
cliff = ql.cliff_walk()
model, start = cliff.model, cliff.start_state
fixed_points = {
    "q-learning": ql.value_iteration(cliff, 1).q,
    "sarsa": ql.value_iteration(cliff, 1, epsilon=EPSILON).q,
}

best, here, there = fixed_points["q-learning"], cliff.state_grid[2, 5], cliff.state_grid[2, 6]
print(f"One step right along the edge, from Q*. The next row is {best[there]}.")
step, rates = (here, RIGHT, -1, there), {"alpha": ALPHA, "gamma": 1}
print("  Q-learning:          ", ql.q_learning_update(best.copy(), *step, **rates))
print("  SARSA, drawing down: ", ql.sarsa_update(best.copy(), *step, DOWN, **rates))
mean_target = -1 + ql.epsilon_greedy_probabilities(best[there], EPSILON) @ best[there]
print(f"  SARSA's mean target:  {mean_target:g}")

print("\nEach method's exact fixed point, and what exploring around it earns")
predicted, figure = {}, new_figure(9, 7)
for (method, q), axes in zip(fixed_points.items(), figure.subplots(2), strict=True):
    exploring = ql.epsilon_greedy_policy(q, EPSILON)
    predicted[method] = ql.evaluate_policy(cliff, exploring, 1)[start]
    route = ql.greedy_path(cliff, q)
    print(f"  {method:10}  a route of {len(route)} moves, a return of {predicted[method]:.4f}")
    draw_map(axes, cliff, q.max(axis=1), ql.optimal_actions(q), route=route.states, title=method)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/cliff_routes.png")

print("\n300 learners of each kind")
learners = ql.compare(cliff, method=list(fixed_points), seeds=300, **SETTINGS)
curves, figure = learners.curves, new_figure()
axes, earned = figure.subplots(), curves.mean[:, curves.x > 200].mean(axis=1)
for row, (result, colour) in enumerate(zip(learners.results, (BLUE, ORANGE), strict=True)):
    method = result["method"]
    print(
        f"  {method:10}  earns {earned[row]:.1f} after episode 200; its greedy route is optimal "
        f"in {result['optimal_share']:.0%} of runs and loops in {result['loop_share']:.0%}"
    )
    draw_band(axes, curves.x, curves.mean[row], (curves.low[row], curves.high[row]), method, colour)
    draw_level(axes, predicted[method], f"{method}'s fixed point", colour)
axes.set_ylim(-100, -10)
finish(axes, "Return while learning", "episode")
figure.savefig("figures/cliff_returns.png")

# A constant step size keeps SARSA's entries jumping, and a jump can turn an arrow round.
seed = learners.seeds[int(learners.columns["loops"][1].argmax())]
looping = ql.train(cliff, method="sarsa", seed=seed, **SETTINGS)
cells = map(cliff.cell_name, ql.greedy_path(cliff, looping.q).states[-4:])
print(f"  The first SARSA run that loops has seed {seed}. Its route ends", " ".join(cells))

# Gymnasium numbers the cliff's cells too, so its goal is state 47 and ours is 37.
theirs = ql.model_from_gymnasium(gymnasium.make("CliffWalking-v1"))
agrees = all(
    [(p, min(to, 37), reward, ends) for p, to, reward, ends in theirs.outcomes(state, action)]
    == model.outcomes(state, action)
    for state, action in np.ndindex(37, 4)
)
print(f"\nEvery transition equals that of Gymnasium's CliffWalking-v1: {agrees}")
print("\nSaved figures/cliff_routes.png and figures/cliff_returns.png")
