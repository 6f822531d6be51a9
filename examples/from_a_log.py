"""Learn from a log of random play on FrozenLake, then check the verdict against the truth."""

import tempfile
from pathlib import Path

import q_learning as ql

GAMMA = 0.99

with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "lake.csv")
    ql.evaluate("random", "FrozenLake-v1", episodes=5000, record=log)
    print(ql.inspect(log), end="\n\n")
    run = ql.fit(log, gamma=GAMMA)
print(run.verdict, end="\n\n")

# The fit saw only the log. This problem also has a model, which gives the policy's exact value.
model = ql.open_problem("FrozenLake-v1").model
policy = [0 if model.terminal[state] else run.act(state) for state in range(model.n_states)]
truth = model.start @ ql.evaluate_policy(model, policy, GAMMA)
low, high = run.verdict.policy_value_interval
place = "inside" if low <= truth <= high else "outside"
print(f"The true value is {truth:.4f}, {place} the interval.")
print(f"The optimum is {ql.solve(model, gamma=GAMMA).start_value:.4f}.")
