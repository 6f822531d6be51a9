"""Order stock each week against random demand, at the least cost. Unmet demand is lost.

With a fixed cost for each order, the best policy waits until stock is low and then fills up.
"""

from scipy.stats import binom

import q_learning as ql

CAPACITY, ORDER_COST, UNIT_COST, HOLDING_COST, SHORTAGE_COST = 30, 20, 2, 0.5, 10
DEMAND = binom.pmf(range(13), n=12, p=0.5)


def orders(stock):
    return range(CAPACITY - stock + 1)


def outcomes(stock, order):
    paid = ORDER_COST + UNIT_COST * order if order else 0
    for demand, chance in enumerate(DEMAND):
        left = stock + order - demand
        cost = paid + HOLDING_COST * max(left, 0) + SHORTAGE_COST * max(-left, 0)
        yield chance, max(left, 0), cost


model = ql.model_from_function(outcomes, actions=orders, start=0, costs=True)

if __name__ == "__main__":
    solution = ql.solve(model, gamma=0.98)
    for stock, action in zip(model.states, solution.policy, strict=True):
        if order := model.actions[action]:
            print(f"With {stock} in stock, order {order}")
    print("With more, order nothing")
