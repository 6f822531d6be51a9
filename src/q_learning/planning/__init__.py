"""Exact answers: the Bellman backup, value iteration, the solver and policy evaluation."""
