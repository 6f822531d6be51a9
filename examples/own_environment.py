"""Learn on a simulator of your own: when should a machine that wears out be serviced?

Any object with ``n_states``, ``n_actions``, ``reset`` and ``step`` will do, as will any Gymnasium
environment with discrete actions. There is no model, so the verdict is a measurement.
"""

import q_learning as ql

RUN, SERVICE = 0, 1


class Machine:
    """The state is its wear. It earns less as it wears, and at wear 5 it is scrap."""

    n_states, n_actions = 6, 2

    def reset(self, rng):
        return 0

    def step(self, wear, action, rng):
        if action == SERVICE:
            return 0, -12.0, False
        worn = wear + int(rng.random() < 0.3)
        return worn, 10.0 - 2 * wear, worn == 5


run = ql.train(Machine(), gamma=0.9, max_steps=100, steps=200_000)
print(run.verdict)
for wear in range(5):
    print(f"At wear {wear}: {'service' if run.act(wear) == SERVICE else 'run'}")
