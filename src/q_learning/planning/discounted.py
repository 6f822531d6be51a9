"""The discounted criterion."""

from q_learning.planning.certificate import Answer, discounted_answer
from q_learning.planning.optimiser import Optimiser


def solve_discounted(optimiser: Optimiser, tolerance: float) -> Answer:
    process, effort = optimiser.process, optimiser.effort
    target = 0.7 * tolerance * (1 - process.gamma)
    answer = discounted_answer(process, optimiser.values(process, target))
    if answer.q_error <= tolerance or effort.stopped:
        return answer
    # Large values round too coarsely to prove the tolerance. What they miss is small, and does not.
    effort.use("refinement")
    shaped = process.shaped(answer.values)
    finer = discounted_answer(shaped, optimiser.values(shaped, target / 8, fresh=False))
    return min(answer, finer.added_to(process, answer.values), key=lambda found: found.error)
