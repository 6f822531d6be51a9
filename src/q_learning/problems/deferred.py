"""A model that lists each transition's reward only if something asks for it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from q_learning.problems.model import TabularModel


class DeferredModel(TabularModel):
    """A model whose builder knows its mean rewards, which are all that solving reads.

    The ``(T,)`` rewards, a third of a model's memory, are listed only when first asked for.
    """

    _list_rewards: Callable[[], np.ndarray]

    @classmethod
    def of(cls, list_rewards: Callable[[], np.ndarray], **known: Any) -> TabularModel:
        """``known`` is every other field, and any cached properties."""
        model = object.__new__(cls)
        vars(model).update(known, _list_rewards=list_rewards)
        return model

    @cached_property
    def rewards(self) -> np.ndarray:
        return self._list_rewards()
