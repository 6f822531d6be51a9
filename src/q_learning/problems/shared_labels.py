"""One set of labels for the columns of several files, such as all their states and next states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q_learning.errors import InputError
from q_learning.problems.labels import Labels
from q_learning.problems.spellings import coded, combined
from q_learning.problems.table_columns import Columns


@dataclass(frozen=True, eq=False)
class Shared:
    labels: Labels
    codes: list[dict[str, np.ndarray]]  # for each file, by role: each row's label number, or BLANK
    merged: list[tuple[str, str]]  # spellings taken for one label although their case differs


def shared_labels(files: Sequence[Columns], roles: Sequence[str], fold_case: bool) -> Shared:
    """Label the columns that have these roles, in whichever of the files have them."""
    places = [(k, role) for k, file in enumerate(files) for role in roles if role in file.labels]
    columns = [files[k].labels[role] for k, role in places]
    if len(set(map(len, columns))) > 1:
        raise InputError(f"The files give the {roles[0]} in different numbers of columns.")
    comma = any(file.table.mark == "comma" for file in files)
    parts = zip(*columns, strict=True)
    found = combined([coded(part, fold_case=fold_case, decimal_comma=comma) for part in parts])
    codes: list[dict[str, np.ndarray]] = [{} for _ in files]
    for (k, role), numbers in zip(places, found.codes, strict=True):
        codes[k][role] = numbers
    return Shared(found.labels, codes, found.merged)
