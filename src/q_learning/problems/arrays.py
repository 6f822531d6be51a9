"""A model from arrays, dense or sparse, as pymdptoolbox and QuantEcon lay them out."""

import errno
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from q_learning.errors import InputError, require_memory
from q_learning.problems.ends import with_ends
from q_learning.problems.files import FilePath, existing_file
from q_learning.problems.labels import Labels
from q_learning.problems.model import TabularModel, require_model_memory
from q_learning.problems.options import ProblemOptions
from q_learning.settings import option
from q_learning.text import listed

NAMES = {
    "transitions": ("transitions", "p", "t", "q", "transition", "probabilities", "tx_mat", "arr_0"),
    "rewards": ("rewards", "r", "reward", "r_mat", "arr_1"),
    "costs": ("costs", "c", "cost"),
    "start": ("start", "initial", "d0", "d_0", "p0"),
    "states": ("states",),
    "actions": ("actions",),
    "s_indices": ("s_indices",),
    "a_indices": ("a_indices",),
}
"""What the arrays of an .npz file may be called, in any letter case."""
_SPARSE_PARTS = {"data", "indices", "indptr", "row", "col", "coords", "offsets", "shape", "format"}


def model_from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    layout: Literal["ass", "sas"] | None = None,
    s_indices: ArrayLike | None = None,
    a_indices: ArrayLike | None = None,
    states: Sequence[Any] | np.ndarray | None = None,
    actions: Sequence[Any] | np.ndarray | None = None,
    start: ArrayLike | None = None,
    costs: bool = False,
) -> TabularModel:
    """Build a model of S states and A actions from dense or SciPy sparse arrays.

    ``transitions`` is ``(A, S, S)``, also as a list of A sparse matrices; or ``(S, A, S)``; or
    ``(S * A, S)`` with row ``s * A + a``; or one row for each pair in ``s_indices`` and
    ``a_indices``. ``layout`` must say which of the first two it is when A equals S.

    ``rewards`` is ``(S,)``, ``(S, A)``, one for each row, or shaped as the transitions. With
    ``costs`` they are minimised. An all-zero row or a reward of -inf makes an action unavailable.
    ``start`` is a state's number or a distribution.
    """
    layout = ProblemOptions(layout=layout).layout
    matrix, shape, stacked = _matrix(transitions, "transitions")
    n_states = shape[-1]
    if s_indices is None and a_indices is None:
        state, action, n_actions = _pairs(shape, "ass" if stacked and not layout else layout)
    else:
        state, action, n_actions = _listed_pairs(shape, s_indices, a_indices)
    for what, labels, count in (("states", states, n_states), ("actions", actions, n_actions)):
        if labels is not None and not len(labels) == len(set(Labels(labels))) == count:
            raise InputError(f"The arrays have {count:,} {what}; give as many different labels.")
    require_model_memory(n_states, n_actions, matrix.nnz)
    row = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))

    paid, paid_shape, _ = _matrix(rewards, "rewards", keep_dense=True)
    if paid_shape == shape and (len(shape) == 3 or shape != (n_states, n_actions)):
        reward = paid[row, matrix.indices]
    else:
        paid = paid.toarray() if sparse.issparse(paid) and len(paid_shape) < 3 else paid
        reward = _row_rewards(paid, paid_shape, state, action, (n_states, n_actions))[row]
    return TabularModel.from_transitions(
        *(state[row], action[row], matrix.indices, matrix.data, 0 - reward if costs else reward),
        states=range(n_states) if states is None else states,
        actions=range(n_actions) if actions is None else actions,
        start=start,
        costs=costs,
    )


def read_arrays(path: Path, options: ProblemOptions) -> tuple[TabularModel, list[str]]:
    """The model in an .npz file, or in an .npy file and its rewards; and notes on the reading."""
    options.allow_only("a file of arrays", "layout", "rewards", "start", "goal")
    stored = load_arrays(path)
    found = _by_role(stored, path.name)
    if options.rewards is not None:
        if found.keys() & {"rewards", "costs"}:
            raise InputError(f"{path.name} has rewards, and {option('rewards')} names others.")
        is_file = isinstance(options.rewards, str | Path)
        found["rewards"] = load_array(options.rewards) if is_file else options.rewards
    if "transitions" not in found or ("rewards" in found) == ("costs" in found):
        raise InputError(
            f"{path.name} must hold transitions, named P, and either rewards, named R, or costs, "
            f"named C; or name a file of {option('rewards')}. Its arrays are {listed([*stored])}."
        )
    used = {id(array) for array in found.values()}
    unused = [name for name, array in stored.items() if id(array) not in used]
    costs = "costs" in found
    found["rewards"] = found.pop("costs" if costs else "rewards")
    for role in ("states", "actions"):
        if role in found and np.ndim(found[role]) not in (1, 2):
            raise InputError(f"{path.name}: {role} must be a list of labels.")
    if "start" in found:
        found["start"] = _numbers(found["start"], "start")
    model = model_from_arrays(**found, layout=options.layout, costs=costs)
    notes = [f"{path.name}: these arrays are not used: {listed(unused)}."] if unused else []
    return with_ends(model, options.start, options.goal), notes


def load_array(path: FilePath) -> Any:
    """The one array in an .npy or .npz file."""
    arrays = load_arrays(existing_file(path))
    if len(arrays) != 1:
        raise InputError(f"{Path(path).name} must hold one array, and holds {listed([*arrays])}.")
    return arrays.popitem()[1]


def load_arrays(path: Path) -> dict[str, Any]:
    """The arrays of a NumPy file, never unpickled. An .npy or a SciPy matrix is ``arr_0``."""
    with _numpy_errors(path):
        if not zipfile.is_zipfile(path):
            return {"arr_0": np.asarray(np.lib.format.open_memmap(path, "r"))}
        with np.load(path, allow_pickle=False) as file:
            require_memory(sum(part.file_size for part in file.zip.infolist()), path.name)
            is_sparse = {"data", "shape", "format"} <= set(file)
            parts = _SPARSE_PARTS | {"_is_array"} if is_sparse else set()
            arrays = {name: file[name] for name in file if name not in parts}
        return arrays | ({"arr_0": sparse.load_npz(path)} if is_sparse else {})


@contextmanager
def _numpy_errors(path: Path) -> Iterator[None]:
    damaged = (ValueError, TypeError, KeyError, OSError, EOFError, RuntimeError, MemoryError)
    try:
        yield
    except InputError:
        raise
    except (*damaged, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            raise InputError(f"{path.name} needs more memory than is available.") from None
        if "object" in str(error).lower():
            raise InputError(
                f"{path.name} holds pickled Python objects, which could run code when loaded. "
                "Save plain arrays of numbers."
            ) from None
        raise InputError(f"{path.name} is not a readable NumPy file: {error!s:.200}") from None


def _by_role(arrays: dict[str, Any], file_name: str) -> dict[str, Any]:
    found = {}
    for role, names in NAMES.items():
        matches = [name for name in arrays if name.lower() in names]
        if len(matches) > 1:
            raise InputError(f"{file_name}: each of {listed(matches)} could be the {role}.")
        if matches:
            found[role] = arrays[matches[0]]
    return found


def _numbers(given: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(given)
        if array.dtype.kind in "biufO":
            return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        pass
    raise InputError(f"The {what} must be real numbers, in an array of one shape.")


def _matrix(given: Any, what: str, keep_dense: bool = False) -> tuple[Any, tuple[int, ...], bool]:
    """``given`` with all but its last axis as rows, its shape, and whether it was a sparse list."""
    is_list = isinstance(given, list | tuple) or (
        isinstance(given, np.ndarray) and given.dtype == object and given.ndim == 1
    )
    if is_list and any(map(sparse.issparse, given)):
        parts, shapes, _ = zip(*(_matrix(part, what) for part in given), strict=True)
        if len(set(shapes)) > 1 or len(shapes[0]) != 2:
            raise InputError(f"The {what} must be matrices of one shape, got {listed(shapes)}.")
        return sparse.vstack(parts, format="csr"), (len(parts), *shapes[0]), True
    array: Any = given if sparse.issparse(given) else _numbers(given, what)
    shape = tuple(map(int, array.shape))
    if not 1 <= len(shape) <= 3 or 0 in shape or array.dtype.kind == "c":
        raise InputError(f"The {what} must be real numbers on 1 to 3 axes, got shape {shape}.")
    n_rows = int(np.prod(shape[:-1], dtype=object))
    if sparse.issparse(array):
        require_model_memory(max(n_rows, shape[-1]), 1, array.nnz)
        if hasattr(array, "check_format"):
            try:  # SciPy's compiled loops trust the indices.
                array.check_format(full_check=True)
            except ValueError as error:
                raise InputError(f"The sparse {what} are damaged: {error}.") from None
    elif keep_dense:
        return array.reshape(n_rows, -1).astype(float, copy=False), shape, False
    else:
        require_model_memory(n_rows, 1, int(np.count_nonzero(array)))
        array = (
            array.astype(float) if array.dtype == np.float16 or not array.dtype.isnative else array
        )
    return sparse.csr_array(array.reshape((n_rows, shape[-1])), dtype=float), shape, False


def _pairs(shape: tuple[int, ...], layout: str | None) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's state and action, and the number of actions."""
    n_states = shape[-1]
    if len(shape) == 3:
        fits = [name for name, size in (("sas", shape[0]), ("ass", shape[1])) if size == n_states]
    else:
        fits = ["sas"] if len(shape) == 2 and shape[0] % n_states == 0 else []
    fits = [name for name in fits if layout in (None, name)]
    if not fits:
        wanted = {
            "ass": "(A, S, S)",
            "sas": "(S, A, S)",
            None: "(A, S, S), (S, A, S) or (S * A, S)",
        }
        raise InputError(f"The transitions must have shape {wanted[layout]}, got {shape}.")
    if len(fits) > 1 and n_states > 1:
        raise InputError(
            f"Transitions of shape {shape} could be (A, S, S), as in pymdptoolbox, or (S, A, S), "
            f"as in QuantEcon. Set {option('layout')} to ass or sas."
        )
    rows = np.arange(np.prod(shape[:-1]))
    n_actions = len(rows) // n_states
    if fits[0] == "ass":
        return rows % n_states, rows // n_states, n_actions
    return rows // n_actions, rows % n_actions, n_actions


def _listed_pairs(
    shape: tuple[int, ...], s_indices: Any, a_indices: Any
) -> tuple[np.ndarray, np.ndarray, int]:
    state, action = np.asarray(s_indices), np.asarray(a_indices)
    if not all(
        each.shape == shape[:-1] and each.dtype.kind in "iu" for each in (state, action)
    ) or (len(shape) != 2 or min(state.min(), action.min()) < 0 or state.max() >= shape[1]):
        raise InputError(
            "s_indices and a_indices must each number a state or an action, from 0, for every "
            f"row of the transitions, whose shape is {shape}."
        )
    return state, action, int(action.max()) + 1


def _row_rewards(
    paid: Any, shape: tuple[int, ...], state: np.ndarray, action: np.ndarray, pairs: tuple[int, int]
) -> np.ndarray:
    """The reward of each row of the transitions."""
    if shape == pairs:
        return paid[state, action]
    if shape == pairs[::-1]:
        return paid[action, state]
    if shape == state.shape:
        return paid.ravel()
    if shape in (pairs[:1], (pairs[0], 1)):
        return paid.ravel()[state]
    raise InputError(
        f"The transitions have {pairs[0]:,} states and {pairs[1]:,} actions, so the rewards must "
        f"have shape {pairs[:1]}, {pairs} or that of the transitions; got {shape}."
    )
