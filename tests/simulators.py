"""Small Gymnasium environments whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import q_learning as ql


class Scripted(gym.Env):
    """``rule(state, action, rng)`` gives ``(next state, reward, terminated)``.

    ``show`` turns a state into an observation, and ``mask`` into an action mask.
    """

    def __init__(self, rule, observation_space, action_space, show=None, mask=None, start=0):
        self.rule, self.mask, self.start = rule, mask, start
        self.observation_space, self.action_space = observation_space, action_space
        self.show = show or (lambda state: state)
        self.taken = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start
        return self.show(self.state), self.info()

    def step(self, action):
        assert action in self.action_space
        assert self.mask is None or self.mask(self.state)[action - self.action_space.start]
        self.state, reward, terminated = self.rule(self.state, action, self.np_random)
        return self.show(self.state), reward, terminated, False, self.info()

    def info(self):
        return {} if self.mask is None else {"action_mask": np.array(self.mask(self.state), "i1")}


def corridor(observation_space=None, show=None, length=4):
    """Actions -1, 0 and 1 move along a line. The far left pays 1, from a start at the right."""

    def rule(state, action, rng):
        state = min(state + int(action), length)
        return state, float(state == 0), state == 0

    space = observation_space or spaces.Discrete(length + 1)
    return Scripted(rule, space, spaces.Discrete(3, start=-1), show, start=length)


class Hidden:
    """A model behind the ``Environment`` protocol, so that nothing can grade against it."""

    def __init__(self, problem):
        model = ql.open_problem(problem).model
        self.n_states, self.n_actions = model.n_states, model.n_actions
        self.reset, self.step = model.reset, model.step


def blackjack_model():
    """Blackjack-v1's rules as a model: an endless deck, and a natural that beats a drawn 21."""
    cards = [(card, (4 if card == 10 else 1) / 13) for card in range(1, 11)]

    def plus(total, soft, card):
        hard = total - 10 * soft + card
        soft = (soft or card == 1) and hard <= 11
        return hard + 10 * soft, int(soft)

    def dealer(total, soft, drawn=1):
        if total >= 17:
            return {"natural" if (total, drawn) == (21, 2) else total: 1.0}
        ends = {}
        for card, chance in cards:
            for end, later in dealer(*plus(total, soft, card), drawn + 1).items():
                ends[end] = ends.get(end, 0) + chance * later
        return ends

    finals = {card: dealer(*plus(0, 0, card)) for card, _ in cards}
    # A state is what the player observes, and whether the hand is a natural.
    states = [
        (total, shown, soft, natural)
        for total in range(4, 22)
        for shown, _ in cards
        for soft, natural in ((0, 0), (1, 0), (1, 1))
        if total >= 12 * soft and total >= 21 * natural
    ]
    number, rows, start = {state: n for n, state in enumerate(states)}, [], np.zeros(len(states))
    for (total, shown, soft, natural), n in number.items():
        for end, chance in finals[shown].items():
            theirs = 21 if end == "natural" else end * (end <= 21)
            reward = 1 if natural and end != "natural" else np.sign(total - theirs)
            rows.append((n, 0, n, chance, reward, True))
        for card, chance in cards:
            new, new_soft = plus(total, soft, card)
            after = number.get((new, shown, new_soft, 0), n)
            rows.append((n, 1, after, chance, -(new > 21), new > 21))
    for shown, shown_chance in cards:
        for first, first_chance in cards:
            for second, chance in cards:
                total, soft = plus(*plus(0, 0, first), second)
                state = (total, shown, soft, int(total == 21))
                start[number[state]] += shown_chance * first_chance * chance
    return ql.TabularModel.from_transitions(*zip(*rows, strict=True), states=states, start=start)


def blackjack_value(run):
    """The exact undiscounted value of a run's policy."""
    model = blackjack_model()
    policy = np.array([run.act(state[:3]) for state in model.states])
    return float(model.start @ ql.evaluate_policy(model, policy, 1.0))
