"""A JAX function of a batch, as the nodes of an ONNX graph.

The function is traced with a symbolic batch size. Whatever does not depend on its input is
computed here and stored as a constant; each remaining operation becomes a node or a few.
"""

import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from onnx import NodeProto, TensorProto, helper, numpy_helper

from q_learning.errors import InputError

OPSET, IR_VERSION = 18, 8

_ELEMENTWISE = {
    **{"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "neg": "Neg", "pow": "Pow"},
    **{"max": "Max", "min": "Min", "abs": "Abs", "sign": "Sign", "sqrt": "Sqrt", "exp": "Exp"},
    **{"log": "Log", "tanh": "Tanh", "logistic": "Sigmoid", "erf": "Erf", "sin": "Sin"},
    **{"cos": "Cos", "eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater"},
    **{"ge": "GreaterOrEqual", "and": "And", "or": "Or", "not": "Not"},
    **{"stop_gradient": "Identity", "copy": "Identity"},
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call")


class Graph:
    """Nodes and constants, added one at a time. A value is a node's name, or else a constant."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"{kind.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def apply(self, function: Callable[[Any], Any], value: str, shape: tuple[int, ...]) -> str:
        """Add ``function(value)``, where ``value`` is float32 of shape ``(batch, *shape)``."""
        (self._symbol,) = jax.export.symbolic_shape("batch")
        self._batch = self.node("Shape", value, end=1)
        traced = jax.make_jaxpr(function)(jax.ShapeDtypeStruct((self._symbol, *shape), np.float32))
        return self._call(traced, [value])[0]

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _call(self, traced: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = traced.jaxpr
        values = dict(
            zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True)
        )

        def read(variable: Any) -> Any:
            value = variable.val if isinstance(variable, Literal) else values[variable]
            return value if isinstance(value, str) else np.asarray(value, variable.aval.dtype)

        for step in jaxpr.eqns:
            inputs, shape = list(map(read, step.invars)), step.outvars[0].aval.shape
            if step.primitive.name in _CALLS:
                results = self._call(step.params.get("jaxpr") or step.params["call_jaxpr"], inputs)
            elif any(isinstance(v, str) for v in inputs) or any(
                map(jax.export.is_symbolic_dim, shape)
            ):
                results = [self._translate(step, inputs, shape)]
            else:
                result = step.primitive.bind(*inputs, **step.params)
                results = result if step.primitive.multiple_results else [result]
            values.update(zip(step.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _shape(self, sizes: Sequence[Any]) -> Any:
        """Sizes as a tensor. Each is a number, or a multiple of the batch size."""
        per_row = [int(n // self._symbol) if jax.export.is_symbolic_dim(n) else 0 for n in sizes]
        fixed = np.array([0 if k else n for k, n in zip(per_row, sizes, strict=True)], np.int64)
        return self.node("Add", self.node("Mul", self._batch, np.array(per_row, np.int64)), fixed)

    def _translate(self, step: Any, inputs: list[Any], shape: tuple[Any, ...]) -> str:
        kind, given, node, x = step.primitive.name, step.params, self.node, inputs[0]
        before, dtype = step.invars[0].aval.shape, step.outvars[0].aval.dtype
        if kind in _ELEMENTWISE:
            return node(_ELEMENTWISE[kind], *inputs)
        if kind in _REDUCTIONS:
            return node(_REDUCTIONS[kind], x, np.array(given["axes"], np.int64), keepdims=0)
        match kind:
            case "square" | "integer_pow":
                return node("Pow", x, np.array(given.get("y", 2), dtype))
            case "rsqrt":
                return node("Reciprocal", node("Sqrt", x))
            case "log1p":
                return node("Log", node("Add", x, np.ones((), dtype)))
            case "expm1":
                return node("Sub", node("Exp", x), np.ones((), dtype))
            case "ne":
                return node("Not", node("Equal", *inputs))
            case "convert_element_type":
                return node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))
            case "select_n" if len(inputs) == 3:
                return node("Where", x, inputs[2], inputs[1])
            case "reshape" | "squeeze" if not (kind == "reshape" and given["dimensions"]):
                return node("Reshape", x, self._shape(shape))
            case "transpose":
                return node("Transpose", x, perm=given["permutation"])
            case "concatenate":
                return node("Concat", *inputs, axis=given["dimension"])
            case "broadcast_in_dim":
                placed = dict(zip(given["broadcast_dimensions"], before, strict=True))
                lined_up = self._shape([placed.get(axis, 1) for axis in range(len(shape))])
                return node("Expand", node("Reshape", x, lined_up), self._shape(shape))
            case "slice":
                ends = (self._shape(given[end]) for end in ("start_indices", "limit_indices"))
                strides = np.array(given["strides"] or [1] * len(shape), np.int64)
                return node("Slice", x, *ends, np.arange(len(shape)), strides)
            case "gather" if (axis := _taken_axis(step)) is not None:
                return node("Gather", x, np.asarray(inputs[1])[:, 0], axis=axis)
            case "dot_general":
                return self._product(step, inputs)
            case "conv_general_dilated" if set(given["lhs_dilation"]) == {1}:
                return self._convolution(given, *inputs)
        raise InputError(f"The encoder uses {kind!r}, which cannot be written as ONNX here.")

    def _product(self, step: Any, inputs: list[Any]) -> str:
        summed, shared = step.params["dimension_numbers"]
        ranks = [variable.aval.ndim for variable in step.invars]
        if ranks == [2, 2] and summed == ((1,), (0,)) and not shared[0]:
            return self.node("MatMul", *inputs)
        left, right = (list(string.ascii_lowercase[13 * side :][: ranks[side]]) for side in (0, 1))
        for a, b in [*zip(*summed, strict=True), *zip(*shared, strict=True)]:
            right[b] = left[a]
        result = [left[a] for a in shared[0]] + [
            c for c in left + right if (c in left) != (c in right)
        ]
        equation = "{},{}->{}".format(*map("".join, (left, right, result)))
        return self.node("Einsum", *inputs, equation=equation)

    def _convolution(self, given: dict[str, Any], x: Any, weight: Any) -> str:
        x_axes, weight_axes, result_axes = given["dimension_numbers"]
        result = self.node(
            "Conv",
            self.node("Transpose", x, perm=x_axes),
            self.node("Transpose", weight, perm=weight_axes),
            strides=given["window_strides"],
            pads=[int(pad) for side in zip(*given["padding"], strict=True) for pad in side],
            dilations=given["rhs_dilation"],
            group=given["feature_group_count"],
        )
        return self.node("Transpose", result, perm=np.argsort(result_axes).tolist())


def _taken_axis(step: Any) -> int | None:
    """The axis, if a gather only takes a list of positions along one."""
    numbers, before = step.params["dimension_numbers"], step.invars[0].aval.shape
    if len(numbers.start_index_map) != 1 or step.invars[1].aval.ndim != 2:
        return None
    (axis,) = numbers.start_index_map
    others = tuple(other for other in range(len(before)) if other != axis)
    whole = all(step.params["slice_sizes"][other] == before[other] for other in others)
    return axis if whole and numbers.offset_dims == others else None
