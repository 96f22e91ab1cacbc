"""Writing ONNX graphs by hand, and the parts that the networks here have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[np.float32]]
Operand = str | NDArray[Any]
"""The name of a value in the graph, or a constant."""

_FUSED = "com.microsoft"
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def ints(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        versions = [helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)]
        self._model = helper.make_model(
            helper.make_graph([], "partloop", [], []), opset_imports=versions, ir_version=9
        )
        self._graph = self._model.graph

    def input(self, name: str, kind: int, shape: Sequence[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, shape: Sequence[int | str]) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def add(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        result = f"{operator}{len(self._graph.node)}"
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self._graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def serialised(self, **metadata: str) -> bytes:
        helper.set_model_props(self._model, metadata)
        content: bytes = self._model.SerializeToString()
        return content

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def linear(self, tokens: str, weights: Weights, layer: str, gain: NDArray[np.float32] | int = 1) -> str:
        """A fully connected layer on (tokens, channels), with a gain for each output folded in."""
        matrix = weights[f"{layer}.weight"] * np.asarray(gain, np.float32).reshape(-1, 1)
        return self.add("Gemm", tokens, matrix, weights[f"{layer}.bias"] * gain, transB=1)

    def layer_norm(self, tokens: str, weights: Weights, layer: str, epsilon: float) -> str:
        scale, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        return self.add("LayerNormalization", tokens, scale, bias, epsilon=epsilon)

    def gelu(self, tokens: str) -> str:
        return self.add("Gelu", tokens, domain=_FUSED)

    def attention(self, tokens: str, weights: Weights, layer: str, heads: int) -> str:
        """Self-attention among the tokens of one sequence, before its output projection."""
        projected = [
            self.add("Unsqueeze", self.linear(tokens, weights, f"{layer}.{role}"), ints(0))
            for role in ("query", "key", "value")
        ]
        attended = self.add("MultiHeadAttention", *projected, num_heads=heads, domain=_FUSED)
        return self.add("Squeeze", attended, ints(0))

    def photo_and_grid(self, multiple: int = 1) -> tuple[str, str]:
        """Declares a backbone's inputs.

        Returns the photo as (1, 3, height, width) bytes, and [rows, cols]: a grid of about `patches` cells
        with the photo's aspect, each side a multiple of `multiple`.
        """
        pixels = self.input("pixels", TensorProto.UINT8, ["height", "width", 3])
        patches = self.add("Cast", self.input("patches", TensorProto.INT64, []), to=TensorProto.FLOAT)
        blocks = self.add("Div", patches, np.array(multiple**2, np.float32))
        size = self.add("Cast", self.add("Shape", pixels, end=2), to=TensorProto.FLOAT)
        blocks_a_pixel = self.add("Sqrt", self.add("Div", blocks, self.add("ReduceProd", size)))
        grid = self.add("Min", self.add("Round", self.add("Mul", size, blocks_a_pixel)), blocks)
        grid = self.add("Cast", self.add("Max", grid, np.array(1, np.float32)), to=TensorProto.INT64)
        planes = self.add("Unsqueeze", self.add("Transpose", pixels, perm=[2, 0, 1]), ints(0))
        return planes, self.add("Mul", grid, ints(multiple))

    def resize(self, planes: str, grid: str, stride: int, **attributes: Any) -> str:
        """The planes at `stride` pixels to each cell of the grid."""
        target = self.add("Concat", ints(1, 3), self.add("Mul", grid, ints(stride)), axis=0)
        return self.add("Resize", planes, "", "", target, antialias=1, **attributes)

    def photo(self, stride: int) -> tuple[str, str]:
        """As `photo_and_grid`, but the photo is resized to the grid and normalised as for ImageNet."""
        planes, grid = self.photo_and_grid()
        planes = self.resize(planes, grid, stride, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
        planes = self.add("Cast", planes, to=TensorProto.FLOAT)
        planes = self.add("Sub", planes, IMAGENET_MEAN[:, None, None])
        return self.add("Div", planes, IMAGENET_DEVIATION[:, None, None]), grid
