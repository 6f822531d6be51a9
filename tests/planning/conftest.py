import pytest

from q_learning.planning import effort, graphs, optimiser


@pytest.fixture(
    params=["policy iteration", "ordered sweeps", "modified policy iteration"], scope="class"
)
def strategy(request):
    """Make the solver begin with each strategy in turn, however small the model is."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "policy iteration":
            patch.setattr(effort, "SMALL_STATES", 0)
            local = request.param == "ordered sweeps"
            patch.setattr(optimiser, "depth", lambda *_: graphs.FLAT * local)
        yield request.param
