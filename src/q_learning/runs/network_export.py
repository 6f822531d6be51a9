"""Export a network's policy: as ONNX, or as a CSV table where the problem has a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from q_learning.errors import InputError, require_extra
from q_learning.runs.exporting import export_csv
from q_learning.runs.folder import replacing

if TYPE_CHECKING:
    from q_learning.deep.to_onnx import Graph
    from q_learning.runs.network import NetworkRun


def export_network(run: "NetworkRun", path: Path) -> Path:
    model, suffix = run.problem.model, path.suffix.lower()
    if suffix == ".csv" and model is not None:
        rows = np.flatnonzero(model.reachable)
        best = run.policy[rows]
        columns = {"state": (model.states, rows), "action": (model.actions, best)}
        return export_csv(path, columns | {"value": run.q[rows, best]})
    if suffix != ".onnx":
        raise InputError(
            f"A network is exported as .onnx, not as {path.suffix or path.name!r}; also as .csv "
            "if its problem has a model."
        )
    require_extra("onnx", "Writing ONNX", "onnx")
    content = _onnx_model(run).SerializeToString()
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def _onnx_model(run: "NetworkRun") -> Any:
    """From a batch of raw observations, and masks if the run had any, to actions and values."""
    agent, n_actions = run.agent, run.actions.n
    from onnx import TensorProto, checker, helper

    from q_learning.deep.to_onnx import IR_VERSION, OPSET, Graph

    def port(name: str, dtype: Any, *shape: int) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, ["batch", *shape])

    space, shape, graph = run.observation_space, agent.inputs.shape, Graph()
    if isinstance(space, spaces.Tuple | spaces.Dict):
        inputs = [port("observation", np.float32, *shape)]
    else:
        inputs = [port("observation", space.dtype, *(space.shape or ()))]
    rows = graph.node("Cast", "observation", to=TensorProto.FLOAT)
    rows = graph.node("Reshape", rows, np.array([-1, *shape]))
    values = graph.apply(lambda x: agent.values(run.weights, x), rows, shape)
    if (allowed := _allowed(run, graph)) is not None:
        values = graph.node("Where", allowed, values, np.float32(-np.inf))
    if allowed == "action_mask":
        inputs.append(port(allowed, bool, n_actions))
    actions = np.array(run.actions.values, np.int64)
    graph.node("Gather", actions, graph.node("ArgMax", values, axis=1, keepdims=0), name="action")
    graph.node("Mul", values, np.float32(run.problem.sign), name="values")
    outputs = [port("action", np.int64, *actions.shape[1:]), port("values", np.float32, n_actions)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="q_learning",
        doc_string=f"Observations: {space}. Actions: {run.action_space}.",
    )
    checker.check_model(model)
    return model


def _allowed(run: "NetworkRun", graph: "Graph") -> str | None:
    """The allowed actions: looked up where a model gives them, else an input of their own."""
    model, space = run.problem.model, run.observation_space
    if model is not None and isinstance(space, spaces.Discrete):
        if not model.masked:
            return None
        state = graph.node("Sub", "observation", np.array(space.start, space.dtype))
        return graph.node("Gather", model.available, state)
    return "action_mask" if run.masked else None
