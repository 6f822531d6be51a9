"""The gambler of Sutton and Barto, example 4.3: reach 100 by betting on a coin that is unfair.

A stake of 0 is worth as much as the best stake, and never ends. The policy returned avoids it.
"""

import q_learning as ql

GOAL, HEADS = 100, 0.4


def stakes(capital):
    return range(min(capital, GOAL - capital) + 1) if 0 < capital < GOAL else []


def outcomes(capital, stake):
    yield HEADS, capital + stake, 1.0 if capital + stake == GOAL else 0.0
    yield 1 - HEADS, capital - stake, 0.0


model = ql.model_from_function(outcomes, actions=stakes, starts=range(1, GOAL))

if __name__ == "__main__":
    solution = ql.solve(model, gamma=1.0)
    for capital in (25, 50, 64, 75):
        state = model.states.find(capital)
        stake = model.actions[solution.policy[state]]
        print(f"With {capital}, stake {stake}: the chance to win is {solution.values[state]:.4f}")
