"""Build the model from a sparse ``(S * A, S)`` matrix and ``(S, A)`` rewards."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from q_learning.errors import InputError
from q_learning.problems.deferred import DeferredModel
from q_learning.problems.labels import Labels
from q_learning.problems.model import ROW_SUM_TOLERANCE, TabularModel, require_model_memory

COMPILED_TRANSITIONS = 200_000


def model_from_matrix(
    transitions: Any,
    rewards: ArrayLike,
    states: Any,
    actions: Any,
    start: ArrayLike | None,
    costs: bool,
    copy: bool,
) -> TabularModel:
    matrix, means = sparse.csr_array(transitions), np.asarray(rewards, dtype=float)
    if means.ndim != 2 or matrix.shape != (means.size, len(means)):
        raise InputError(
            "Expected transitions of shape (S * A, S) and rewards of shape (S, A), got "
            f"{matrix.shape} and {means.shape}."
        )
    if not matrix.nnz:
        raise InputError("The model has no transitions.")
    require_model_memory(len(means), means.shape[1], matrix.nnz)
    named: dict[str, Any] = {"start": np.empty(0), "costs": costs}
    for name, labels, count in zip(
        ("states", "actions"), (states, actions), means.shape, strict=True
    ):
        named[name] = Labels(range(count) if labels is None else labels)
        if len(named[name]) != count:
            raise InputError(f"Expected {count:,} labels for the {name}, got {len(labels):,}.")
    if matrix.nnz > COMPILED_TRANSITIONS and (model := _if_sound(matrix, means, named, copy)):
        return model.with_start(start)
    try:
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"The transition matrix is malformed: {error}.") from None
    model = TabularModel(
        offsets=matrix.indptr.copy(),
        next_states=matrix.indices.astype(np.int32),
        probabilities=matrix.data.astype(float),
        rewards=_listed_rewards(means, matrix.indptr),
        terminated=np.zeros(matrix.nnz, bool),
        **named,
    ).tidied(start)
    exact = np.where(model.available, means, 0.0)
    vars(model).update(expected_rewards=exact, largest_averaged_reward=0.0)
    return model


def _if_sound(
    matrix: sparse.csr_array, rewards: np.ndarray, named: dict[str, Any], copy: bool
) -> TabularModel | None:
    """The model, unless the input has a fault: the general checks then find it and name it."""
    from q_learning.problems.rows import copy_sound_rows, widest_if_tidy

    chances, means = matrix.data.astype(float, copy=False), np.ascontiguousarray(rewards)
    own = source = matrix.indptr, matrix.indices, chances
    sharing = not copy and matrix.indices.dtype == np.int32
    widest = widest_if_tidy(source, means.ravel(), len(means)) if sharing else 0
    if not widest:
        offsets = np.empty(len(matrix.indptr), np.int32 if matrix.nnz < 2**31 else np.int64)
        own, means = (offsets, np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz)), means.copy()
        widest = copy_sound_rows(source, own, means.ravel(), len(means), ROW_SUM_TOLERANCE)
    if not widest:
        return None
    offsets = own[0]
    next_states, probabilities = (np.ascontiguousarray(array[: offsets[-1]]) for array in own[1:])
    terminal = np.diff(offsets[:: means.shape[1]]) == 0
    return DeferredModel.of(
        partial(_listed_rewards, means, offsets),
        offsets=np.ascontiguousarray(offsets),
        next_states=next_states,
        probabilities=probabilities,
        terminated=terminal[next_states] if terminal.any() else np.zeros(len(next_states), bool),
        expected_rewards=means,
        terminal=terminal,
        widest_row=widest,
        largest_averaged_reward=0.0,
        **named,
    )


def _listed_rewards(means: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.repeat(means.ravel(), np.diff(offsets))
