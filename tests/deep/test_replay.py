import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from q_learning.deep.priorities import SumTree
from q_learning.deep.replay import PrioritizedReplay, Replay
from q_learning.errors import InputError


def row(*numbers):
    return np.array(numbers, np.float32)


@pytest.mark.parametrize(("lanes", "filler"), [(1, 0), (2, 0), (1, 14), (2, 14)])
@pytest.mark.parametrize(("terminated", "target"), [(False, 4), (True, 2)])
def test_an_n_step_sum_stops_at_a_boundary(lanes, filler, terminated, target):
    """Gamma 0.5, rewards 1 and 2, then a state worth 8. The filler wraps the ring beforehand."""
    replay = Replay(8 * lanes, (1,), np.float32, lanes=lanes)
    episodes = [[(50, 9)] * filler, [(1, 1), (8, 2)], [(70, 100), (71, 100)]]
    for start, steps in zip((40, 0, 60), episodes, strict=True):
        for lane in range(lanes):
            replay.begin(lane, row(start + 1000 * lane))
        for state, reward in steps:
            for lane in range(lanes):
                ended = terminated and state == 8
                replay.add(lane, 0, reward + 1000 * lane, ended, row(state + 1000 * lane))
    batch = replay.batch(replay.transitions, gamma=0.5, n_step=3)
    (first,) = np.flatnonzero(batch.observations[:, 0] == 0)
    assert (batch.rewards + batch.discounts * batch.next_observations[:, 0])[first] == target


@given(
    plan=st.lists(st.tuples(st.integers(0, 1), st.sampled_from("ccccte")), min_size=1, max_size=80),
    stack=st.sampled_from([1, 3]),
    n_step=st.integers(1, 4),
    kind=st.sampled_from([Replay, PrioritizedReplay]),
)
def test_every_stored_transition_is_one_that_happened(plan, stack, n_step, kind):
    """Against plain lists of episodes: each step continues, is truncated or ends."""
    replay = kind(28, (stack, 1), np.int16, lanes=2, stack=stack)
    running, origin = {}, {}

    def stacked(frames):
        return np.array(([frames[0]] * stack + frames)[-stack:]).reshape(stack, 1)

    for number, (lane, ending) in enumerate(plan, 1):
        if lane not in running:
            running[lane] = {"frames": [-number], "ended": False}
            replay.begin(lane, stacked([-number]))
        episode = running[lane]
        origin[episode["frames"][-1]] = (episode, len(episode["frames"]))
        episode["frames"].append(number)
        episode["ended"] = ending == "e"
        replay.add(lane, number, number, ending == "e", stacked(episode["frames"]))
        if ending != "c":
            del running[lane]
    assert set(replay.sample(np.random.default_rng(0), 2000)) == set(replay.transitions)
    batch = replay.batch(replay.transitions, 0.5, n_step)
    assert len(plan) in batch.actions
    for observation, action, reward, discount, following in zip(*batch[:5], strict=True):
        episode, at = origin[observation[-1, 0]]
        later = episode["frames"][at : at + n_step]
        ended = episode["ended"] and later[-1] == episode["frames"][-1]
        assert np.array_equal(observation, stacked(episode["frames"][:at]))
        assert np.array_equal(following, stacked(episode["frames"][: at + len(later)]))
        assert (action, discount) == (later[0], 0 if ended else 0.5 ** len(later))
        assert reward == sum(r * 0.5**k for k, r in enumerate(later))


def test_an_n_step_sum_stops_before_a_random_action():
    replay = Replay(8, (1,), np.float32)
    replay.begin(0, row(0))
    for state, explored in [(1, True), (2, False), (3, True), (4, False)]:
        replay.add(0, 0, 1, False, row(state), explored=explored)
    batch = replay.batch(replay.transitions, gamma=0.5, n_step=4)
    assert batch.next_observations.ravel().tolist() == [2, 2, 4, 4]
    assert batch.rewards.tolist() == [1.5, 1, 1.5, 1]


def test_masks_that_begin_late_leave_earlier_states_open():
    replay = Replay(8, (1,), np.float32)
    replay.begin(0, row(0))
    replay.add(0, 0, 0, False, row(1), np.array([False, True]))
    batch = replay.batch(replay.transitions, 0.9)
    assert (batch.masks.tolist(), batch.next_masks.tolist()) == ([[True, True]], [[False, True]])


def test_a_million_atari_frames_take_under_8_gb():
    replay = PrioritizedReplay(1000, (4, 84, 84), np.uint8, stack=4)
    arrays = [*vars(replay).values(), *vars(replay.tree).values()]
    assert 7.0e6 < sum(a.nbytes for a in arrays if isinstance(a, np.ndarray)) < 7.2e6


def test_too_large_a_replay_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"would need 7,098,000\.00 GB.*--replay-size"):
        Replay(10**12, (4, 84, 84), np.uint8, stack=4)


def test_priorities_do_not_drift():
    rng, tree = np.random.default_rng(0), SumTree(1000)
    for _ in range(100):
        size = 10.0 ** rng.integers(-12, 12, 10_000)
        tree.set(rng.integers(700, size=10_000), size * (rng.random(10_000) < 0.5))
    tree.set(np.arange(700), np.arange(700) % 100 == 50)
    drawn = tree.find(np.concatenate([rng.random(10_000), [0.0, 1.0]]))
    assert set(drawn) == set(range(50, 700, 100))


def test_draws_and_weights_follow_the_priorities():
    replay, rng = PrioritizedReplay(16, (1,), np.float32), np.random.default_rng(0)
    replay.begin(0, row(0))
    for state in (1, 2):
        replay.add(0, 0, 0, False, row(state))
    replay.sample(rng, 1)
    replay.prioritize(np.array([0, 1]), np.array([1.0, 16.0]), exponent=0.5)
    replay.add(0, 0, 0, False, row(3))  # a new one gets the highest priority so far
    assert np.bincount(replay.sample(rng, 9000)) == pytest.approx([1000, 4000, 4000], abs=3)
    assert replay.importance(np.arange(3), beta=0.5) == pytest.approx([1, 0.5, 0.5], abs=1e-4)
