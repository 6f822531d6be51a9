"""TensorBoard logs of a network's training, on request."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from q_learning.errors import InputError, require_extra
from q_learning.progress import Callback, Status

if TYPE_CHECKING:
    from q_learning.deep.learner import Learner


@contextlib.contextmanager
def logging_to(
    folder: str | None, learner: "Learner", callback: Callback | None
) -> Iterator[Callback | None]:
    """Yield ``callback``, made to log each new episode and evaluation if there is a folder."""
    if folder is None:
        yield callback
        return
    require_extra("tensorboard", "TensorBoard logging", "tensorboardX")
    from tensorboardX import FileWriter
    from tensorboardX.summary import scalar

    try:
        writer = FileWriter(folder)
    except OSError as error:
        raise InputError(f"Cannot write TensorBoard logs to {folder}: {error.strerror}.") from error
    actors, curve = learner.actors, learner.evaluations.curve
    episodes, evaluations, step = len(actors.returns), len(curve), sum(actors.lengths)

    def log(status: Status) -> bool | None:
        nonlocal episodes, evaluations, step
        for total, length in zip(actors.returns[episodes:], actors.lengths[episodes:], strict=True):
            step += length
            writer.add_summary(scalar("training/return", total), step)
        for at, score, _, predicted, realised in curve[evaluations:]:
            for name, value in (("score", score), ("predicted", predicted), ("realised", realised)):
                writer.add_summary(scalar(f"greedy/{name}", value), int(at))
        episodes, evaluations = len(actors.returns), len(curve)
        writer.add_summary(scalar("training/epsilon", actors.epsilon), actors.steps)
        return callback(status) if callback else None

    with contextlib.closing(writer):
        yield log
