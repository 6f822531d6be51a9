"""A local Minari dataset as a dict of columns, one transition a row."""

from pathlib import Path
from typing import Any

import numpy as np

from q_learning.errors import InputError, require_extra, require_memory
from q_learning.problems.tables import MAX_COLUMNS


def is_minari(source: Any) -> bool:
    """Whether ``source`` is a ``MinariDataset``, or a folder, which can only be meant as one."""
    return hasattr(source, "iterate_episodes") or (
        isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    )


def minari_columns(source: Any) -> tuple[str, dict[str, np.ndarray]]:
    """The dataset's name and columns."""
    try:
        dataset = (
            source if hasattr(source, "iterate_episodes") else _opened(Path(source).expanduser())
        )
        return str(dataset.id), _columns(dataset)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot read the Minari dataset {source}: {error}") from error


def _opened(folder: Path) -> Any:
    data = next((f for f in (folder / "data", folder) if (f / "metadata.json").is_file()), None)
    if data is None:
        raise InputError(f"{folder} is a folder but no Minari dataset. Name the log files in it.")
    require_extra("minari", "A Minari dataset", "minari")
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage

    # Without them Minari would make the environment, importing whatever module the file names.
    metadata = MinariStorage.read_raw_metadata(data)
    if not {"observation_space", "action_space"} <= metadata.keys():
        raise InputError(f"The Minari dataset {folder} does not record its spaces.")
    return MinariDataset(data)


def _columns(dataset: Any) -> dict[str, np.ndarray]:
    from q_learning.problems.spaces import Actions, Coordinates

    Actions(dataset.action_space)  # refuses continuous actions
    if (width := Coordinates(dataset.observation_space).size) > MAX_COLUMNS:
        raise InputError(f"A state may have at most {MAX_COLUMNS:,} numbers; these have {width:,}.")
    require_memory(32.0 * width * dataset.total_steps, f"The Minari dataset {dataset.id}")
    parts = []
    for episode in dataset.iterate_episodes():
        states, actions = _flat(episode.observations), _flat(episode.actions)
        if len(actions[0]):
            part = {"episode": np.full(len(actions[0]), episode.id), "reward": episode.rewards}
            part |= {"terminated": episode.terminations, "truncated": episode.truncations}
            part |= {f"state_{k}": column[:-1] for k, column in enumerate(states)}
            part |= {f"next_state_{k}": column[1:] for k, column in enumerate(states)}
            tuples = np.fromiter(zip(*(a.tolist() for a in actions), strict=True), object)
            parts.append(part | {"action": tuples if actions[1:] else actions[0]})
    if not parts:
        raise InputError(f"The Minari dataset {dataset.id} has no steps.")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _flat(values: Any) -> list[np.ndarray]:
    """An episode's values of any space, as one array a coordinate."""
    if isinstance(values, dict | tuple):
        parts = values.values() if isinstance(values, dict) else values
        return [column for part in parts for column in _flat(part)]
    array = np.asarray(values)
    return list(array.reshape(len(array), int(np.prod(array.shape[1:]))).T)
