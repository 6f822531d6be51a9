import numpy as np
import pytest

import q_learning as ql

pytest.importorskip("jax")

from q_learning.deep.replay import Batch
from q_learning.offline import network
from q_learning.offline.cql import Data, conservative_term
from q_learning.offline.fqe import fitted_value

SMALL = {"hidden": (32,), "updates": 600, "target_updates": 50, "learning_rate": 3e-3}


def one_step(actions, rewards, x):
    return {"x": x, "action": actions, "reward": rewards, "terminated": np.ones(len(x), bool)}


def test_the_conservative_term():
    batch = Batch(None, np.array([0, 1]), None, None, None)
    q = np.log([[1.0, 3.0], [1.0, 3.0]])
    assert conservative_term(2.0)(q, batch) == pytest.approx(2 * np.log([4, 4 / 3]), rel=1e-5)


def test_a_network_learns_in_the_logs_labels_and_claims_no_more_than_it_knows(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(network, "EVALUATIONS", 1)
    rng = np.random.default_rng(0)
    x, actions = 5000 + 100 * rng.normal(size=3000), rng.choice([2, 7], 3000)
    log = one_step(actions, ((x > 5000) == (actions == 7)) * 1.0, x)
    run = ql.load(ql.fit(log, state_column="x", gamma=0.5, **SMALL).save(tmp_path / "run"))
    assert (run.act(4900), run.act([5100]), run.act(5100, [1, 0])) == (2, 7, 2)
    assert run.verdict.outcome == "not shown to be better"
    assert run.verdict.policy_value_interval is None
    assert run.verdict.policy_value == pytest.approx(1, abs=0.1)
    assert run.verdict.logged_value == pytest.approx(log["reward"].mean())
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(run.export(tmp_path / "policy.onnx"))
    assert session.run(["action"], {"observation": [[4900], [5100]]})[0].tolist() == [2, 7]


@pytest.mark.parametrize("head", ["categorical", "quantile"])
def test_it_keeps_to_logged_actions_and_unlabeled_rows_are_not_free(head):
    """Left of 0 only 'dear' is logged. Right of it 'cheap' is, and 'free' only without rewards."""
    x = np.random.default_rng(1).normal(size=1000)
    log = one_step(np.where(x < 0, "dear", "cheap"), np.where(x < 0, -5.0, -1.0), x)
    extra = {"x": abs(x[:500]), "action": ["free"] * 500, "terminated": [1] * 500}
    settings = SMALL | {"head": head, "holdout": 0, "reweight": head == "quantile"}
    run = ql.fit(log, unlabeled=extra, state_column="x", **settings)
    assert (run.act(-1), run.act(1), run.verdict.outcome) == ("dear", "cheap", "too little data")


def test_fitted_q_evaluation_values_the_policy_not_the_log():
    """Action 1 pays 1 and action 0 nothing, for ever: at gamma 0.9 they are worth 10 and 0."""
    rng = np.random.default_rng(2)
    states, actions = rng.normal(size=(2, 500, 1)).astype("f"), rng.integers(2, size=500, dtype="i")
    batch = Batch(states[0], actions, actions.astype("f"), np.full(500, 0.9, "f"), states[1])
    for action in (0, 1):
        policy = lambda rows, action=action: np.full(len(rows), action)  # noqa: E731
        found = fitted_value(Data(batch, actions >= 0), policy, 2, states[0], 10, (-50, 50), rng)
        assert found == pytest.approx(10 * action, abs=0.5)
