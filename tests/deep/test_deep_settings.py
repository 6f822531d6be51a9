import subprocess
import sys

import pytest

from q_learning.deep.settings import METHODS, DeepSettings
from q_learning.errors import InputError


def resolved(method="dqn", kind="vector", **named):
    return DeepSettings(method=method, **named).resolved(kind)


def test_a_named_setting_overrides_only_itself():
    settings = resolved("rainbow", n_step=1, head="quantile")
    assert (settings.n_step, settings.head, settings.atoms) == (1, "quantile", 32)
    assert (settings.double, settings.noisy, settings.prioritized) == (True, True, True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("named", [{}, {"epsilon": 0.2}, {"target_rate": 0.01}])
def test_resolving_again_changes_nothing(method, named):
    settings = resolved(method, **named)
    assert settings.resolved("image") == settings


@pytest.mark.parametrize(
    ("method", "named", "expected"),
    [
        ("rainbow", {}, (0, 0)),
        ("dqn", {"epsilon": 0.3}, (0.3, 0.3)),
        ("dqn", {"epsilon": 0.3, "epsilon_end": 0.1}, (0.3, 0.1)),
        ("rainbow", {"epsilon_end": 0.1}, (1, 0.1)),
    ],
)
def test_epsilon(method, named, expected):
    settings = resolved(method, **named)
    assert (settings.epsilon_start, settings.epsilon_end) == expected


@pytest.mark.parametrize(
    ("method", "named", "message"),
    [
        ("rainbo", {}, "Did you mean 'rainbow'"),
        ("dqn", {"risk": "cvar"}, "needs the implicit head"),
        ("dqn", {"atoms": 5}, "needs a distributional head"),
        ("iqn", {"risk_level": 0.5}, r"needs risk \(--risk\)"),
        ("iqn", {"risk": "cvar", "risk_level": 2}, "at most 1"),
        ("c51", {"value_min": 0}, "Name both"),
        ("c51", {"value_min": 1, "value_max": 1}, "must be below"),
        ("c51", {"atoms": 1}, "at least 2"),
        ("dqn", {"target_period": 5, "target_rate": 0.1}, "not both"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(method, named, message):
    with pytest.raises(InputError, match=message):
        resolved(method, **named)


def test_settings_and_saved_runs_need_no_jax():
    code = (
        "import sys, q_learning.deep.settings; assert 'numpy' not in sys.modules;"
        "import q_learning.runs.network; assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
