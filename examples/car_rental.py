"""Jack's car rental of Sutton and Barto, example 4.2: move cars overnight between two lots.

A state is the cars on each lot in the evening. An action moves cars from the first to the second.
"""

import numpy as np
from scipy.stats import poisson

import q_learning as ql

CAPACITY, MOST_MOVED, RENT, MOVING_COST = 20, 5, 10, 2


def capped_poisson(mean, cap):
    """The chances of 0 to ``cap``, with the whole tail counted as ``cap``."""
    return np.append(poisson.pmf(range(cap), mean), poisson.sf(cap - 1, mean))


def day(cars, requests, returns):
    """For one lot: the chances of each count in the evening, and the mean takings."""
    rentals, evening = capped_poisson(requests, cars), np.zeros(CAPACITY + 1)
    for rented, chance in enumerate(rentals):
        left = cars - rented
        evening[left:] += chance * capped_poisson(returns, CAPACITY - left)
    return evening.tolist(), RENT * float(rentals @ np.arange(cars + 1))


FIRST = [day(cars, requests=3, returns=3) for cars in range(CAPACITY + 1)]
SECOND = [day(cars, requests=4, returns=2) for cars in range(CAPACITY + 1)]


def moves(cars):
    return range(-min(cars[1], MOST_MOVED), min(cars[0], MOST_MOVED) + 1)


def outcomes(cars, moved):
    first, first_takings = FIRST[min(cars[0] - moved, CAPACITY)]
    second, second_takings = SECOND[min(cars[1] + moved, CAPACITY)]
    reward = first_takings + second_takings - MOVING_COST * abs(moved)
    return [(p * q, (i, j), reward) for i, p in enumerate(first) for j, q in enumerate(second)]


model = ql.model_from_function(outcomes, actions=moves, start=(0, 0))

if __name__ == "__main__":
    solution = ql.solve(model, gamma=0.9)
    print("Cars to move, by cars on the first lot (down) and on the second (across):")
    print(np.array(model.actions)[solution.policy].reshape(CAPACITY + 1, CAPACITY + 1))
    print(f"Empty lots are worth {solution.values[0]:.2f}, full ones {solution.values[-1]:.2f}")
