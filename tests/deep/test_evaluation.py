from q_learning.deep.evaluation import QUICK, Evaluations, Score


def evaluations(cost=0):
    """Weights here are their own scores: on a few episodes, and on the race's many."""

    def scorer(weights, episodes, purpose):
        return Score(weights["few" if purpose == QUICK else "many"], 1.0, 0, 0, cost, False)

    return Evaluations(scorer, period=10, patience=30, due=10)


def test_a_lucky_evaluation_loses_the_race():
    kept = evaluations()
    for step, few, many in [(10, 9, 2), (20, 7, 8), (30, 1, 1)]:
        kept.evaluate(step, {"few": few, "many": many}, may_stop=True)
    assert kept.best(35, {"many": 3}).step == 20
    assert kept.best(35, {"many": 8}).step == 35
    assert kept.columns()["score"].tolist() == [9, 7, 1]


def test_a_run_stalls_without_a_clear_gain_but_not_before_its_score_moves():
    def stalls(scores):
        kept, found = evaluations(), []
        for number, score in enumerate(scores, 1):
            kept.evaluate(10 * number, {"few": score}, may_stop=True)
            found.append(kept.stalled)
        return found.index(True) + 1 if True in found else None

    assert stalls([0, 5, 5.5, 4, 5.9]) == 5
    assert stalls([0, 5, 5.5, 4, 6.1]) is None
    assert stalls([-200] * 20) is None


def test_long_episodes_space_evaluations_out():
    kept = evaluations(cost=45)
    kept.evaluate(10, {"few": 0}, may_stop=False)
    assert kept.due == 55
