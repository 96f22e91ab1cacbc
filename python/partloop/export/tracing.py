"""Writing an ONNX graph as array code: arithmetic on a `Tensor` adds nodes to the graph being traced."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, ValueInfoProto, helper, numpy_helper

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
Operand = Union["Tensor", NDArray[Any], float, Sequence[float]]
_END = np.iinfo(np.int64).max


@dataclass
class _Scope:
    graph: GraphProto
    numbers: Iterator[int]
    constants: dict[tuple[object, ...], str] = field(default_factory=dict)


_scope: ContextVar[_Scope] = ContextVar("scope")


@contextmanager
def trace() -> Iterator[GraphProto]:
    """Starts a graph. Inside another `trace` it is a subgraph, which may read the outer graph's tensors."""
    outer = _scope.get(None)
    numbers = outer.numbers if outer else count()
    scope = _Scope(GraphProto(name=f"graph{next(numbers)}"), numbers)
    token = _scope.set(scope)
    try:
        yield scope.graph
    finally:
        _scope.reset(token)


def current_graph() -> GraphProto:
    return _scope.get().graph


def _binary(
    operator: str, kind: int | None = None, swapped: bool = False
) -> Callable[["Tensor", Operand], "Tensor"]:
    def apply(self: "Tensor", other: Operand) -> "Tensor":
        pair = self, constant(other, self.kind)
        return op(operator, *(pair[::-1] if swapped else pair), kind=kind)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph. It behaves as a NumPy array does; numbers beside it take its element type."""

    name: str
    kind: int

    __array_ufunc__ = None  # So that NumPy's operators defer to these.
    __add__, __radd__ = _binary("Add"), _binary("Add")
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swapped=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swapped=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", swapped=True)
    __lt__, __le__ = _binary("Less", BOOL), _binary("LessOrEqual", BOOL)
    __gt__, __ge__ = _binary("Greater", BOOL), _binary("GreaterOrEqual", BOOL)
    __and__, __or__ = _binary("And"), _binary("Or")
    equals, at_least, at_most = _binary("Equal", BOOL), _binary("Max"), _binary("Min")

    def __neg__(self) -> "Tensor":
        return op("Neg", self)

    def __invert__(self) -> "Tensor":
        return op("Not", self)

    def __getitem__(self, keys: Any) -> "Tensor":
        """Each key, for its own axis, is None, a slice, a number, indices or a mask."""
        result, axis = self, 0
        for key in keys if isinstance(keys, tuple) else (keys,):
            if key is None:
                result = op("Unsqueeze", result, [axis])
            elif isinstance(key, Tensor) and key.kind == BOOL:
                result = op("Gather", result, nonzero(key)[0], axis=axis)
            elif not isinstance(key, slice):
                result = op("Gather", result, key, axis=axis)
            elif key != slice(None):
                bounds = key.start or 0, _END if key.stop is None else key.stop
                result = op("Slice", result, *(vector(bound) for bound in bounds), [axis])
            axis += not isinstance(key, int)
        return result

    def to(self, kind: int) -> "Tensor":
        return op("Cast", self, to=kind, kind=kind)

    def size(self, axis: int = 0) -> "Tensor":
        return op("Shape", self, kind=INT)[axis]

    def reshape(self, *sizes: "Tensor | int") -> "Tensor":
        """A size of 0 keeps that axis's size."""
        return op("Reshape", self, vector(*sizes))

    def transpose(self, *axes: int) -> "Tensor":
        return op("Transpose", self, perm=axes)

    def columns(self, number: int) -> list["Tensor"]:
        return [self[:, column] for column in range(number)]

    def reduce(self, how: str, *axes: int, keep: bool = False) -> "Tensor":
        """`how` is Sum, Mean, Min, Max or Prod. With no axes, it reduces all."""
        return op(f"Reduce{how}", self, *([list(axes)] if axes else []), keepdims=int(keep))

    def clip(self, low: Operand, high: Operand) -> "Tensor":
        """The limits are single numbers."""
        return op("Clip", self, constant(low, self.kind), constant(high, self.kind))


def constant(values: Operand, kind: int | None = None) -> Tensor:
    """A tensor is returned as it is. Without `kind`, floats become float32 and integers int64."""
    if isinstance(values, Tensor):
        return values
    kind = kind or {"f": FLOAT, "b": BOOL}.get(np.asarray(values).dtype.kind, INT)
    array, scope = np.asarray(values, helper.tensor_dtype_to_np_dtype(kind)), _scope.get()
    key = (kind, array.shape, array.tobytes())
    if key not in scope.constants:
        scope.constants[key] = _new_name("constant")
        scope.graph.initializer.append(numpy_helper.from_array(array, scope.constants[key]))
    return Tensor(scope.constants[key], kind)


def op(operator: str, *operands: Operand, kind: int | None = None, **attributes: Any) -> Tensor:
    """Adds a node with one output, which by default has the element type of the first operand."""
    tensors = [constant(operand) for operand in operands]
    return _node(operator, [tensor.name for tensor in tensors], [kind or tensors[0].kind], **attributes)[0]


def vector(*items: Tensor | int) -> Tensor:
    """Single integers, as one axis."""
    if all(isinstance(item, int) for item in items):
        return constant(np.array(items))
    pieces = [item[None] if isinstance(item, Tensor) else constant([item]) for item in items]
    return concat(pieces) if len(pieces) > 1 else pieces[0]


def concat(pieces: Sequence[Operand], axis: int = 0) -> Tensor:
    return op("Concat", *pieces, axis=axis)


def stack(pieces: Sequence[Tensor], axis: int = 0) -> Tensor:
    return concat([op("Unsqueeze", piece, [axis]) for piece in pieces], axis)


def arange(end: Tensor) -> Tensor:
    return op("Range", constant(0, end.kind), end, constant(1, end.kind))


def nonzero(mask: Tensor) -> Tensor:
    """(axes, hits): the indices at which the mask holds, in row order."""
    return op("NonZero", mask, kind=INT)


def where(mask: Tensor, chosen: Operand, otherwise: Operand) -> Tensor:
    return op("Where", mask, constant(chosen, FLOAT), constant(otherwise, FLOAT), kind=FLOAT)


def falling_order(values: Tensor) -> Tensor:
    """The indices that sort one axis, highest first. Equal values keep their order."""
    return _node("TopK", [values.name, vector(values.size()).name], [FLOAT, INT])[1]


def declare(graph_ends: Any, tensor: Tensor, shape: Sequence[int | str | None] | None = None) -> Tensor:
    """Lists the tensor among a graph's inputs, outputs or value_info."""
    end: ValueInfoProto = helper.make_tensor_value_info(tensor.name, tensor.kind, shape)
    graph_ends.append(end)
    return tensor


def loop(
    body: Callable[..., Sequence[Tensor]],
    state: Sequence[Operand],
    row_shape: Sequence[int],
    limit: Tensor,
    start: Operand = True,
) -> list[Tensor]:
    """Repeats `go_on, *state = body(step, *state)` at most `limit` times, and returns the last state.

    Each tensor of the state has any number of rows of `row_shape`.
    """
    given = [limit, constant(start), *map(constant, state)]
    shapes: list[Sequence[int | None]] = [[], [], *[[None, *row_shape]] * len(state)]
    with trace() as graph:
        step, _, *inner = (
            declare(graph.input, Tensor(_new_name("state"), tensor.kind), shape)
            for tensor, shape in zip(given, shapes, strict=True)
        )
        for result, shape in zip(body(step, *inner), shapes[1:], strict=True):
            declare(graph.output, op("Identity", result), shape)
    return _node("Loop", [tensor.name for tensor in given], [tensor.kind for tensor in inner], body=graph)


def branch(condition: Tensor, then: Callable[[], Tensor], otherwise: Callable[[], Tensor]) -> Tensor:
    graphs = {}
    for name, build in (("then_branch", then), ("else_branch", otherwise)):
        with trace() as graphs[name]:
            result = declare(graphs[name].output, op("Identity", build()))
    return _node("If", [condition.name], [result.kind], **graphs)[0]


def concat_each(steps: Tensor, body: Callable[[Tensor], Tensor], *row_shape: int) -> Tensor:
    """The rows that `body` gives for each step from 0, one after another. There may be no steps."""
    empty = np.zeros((0, *row_shape), np.float32)
    return loop(lambda step, rows: [constant(True), concat([rows, body(step)])], [empty], row_shape, steps)[0]


def in_batches(rows: Tensor, size: int, body: Callable[[Tensor], Tensor], *row_shape: int) -> Tensor:
    """`body` of all the rows. It sees from 1 to `size` of them at once, which bounds its memory."""
    batches = (rows.size() + (size - 1)) / size
    return concat_each(batches, lambda batch: body(rows[batch * size : batch * size + size]), *row_shape)


def _new_name(stem: str) -> str:
    return f"{stem}{next(_scope.get().numbers)}"


def _node(operator: str, inputs: list[str], kinds: list[int], **attributes: Any) -> list[Tensor]:
    outputs = [Tensor(_new_name(operator), kind) for kind in kinds]
    names = [output.name for output in outputs]
    current_graph().node.append(helper.make_node(operator, inputs, names, names[0], **attributes))
    return outputs
