"""DINOv2 (Oquab et al. 2023) as an ONNX graph, from weights named as `transformers` saves them."""

import math

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.graph import Graph, Weights, ints

_HEAD_CHANNELS = 64
_EPSILON = 1e-6


def build(weights: Weights) -> Graph:
    """`grid` is the last layer's patch tokens, and `summary` its class token."""
    graph = Graph()
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    channels, _, stride, _ = kernel.shape
    planes, grid = graph.photo(stride)
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    tokens = graph.add("Conv", planes, kernel, bias, strides=[stride, stride])
    tokens = graph.add("Transpose", graph.add("Reshape", tokens, ints(channels, -1)))

    positions = weights["embeddings.position_embeddings"][0]
    tokens = graph.add("Add", tokens, _resampled(graph, positions[1:], grid))
    tokens = graph.add("Concat", weights["embeddings.cls_token"][0] + positions[:1], tokens, axis=0)
    for depth in range(sum(name.endswith("norm1.weight") for name in weights)):
        tokens = _block(graph, tokens, weights, f"encoder.layer.{depth}", channels // _HEAD_CHANNELS)
    tokens = graph.layer_norm(tokens, weights, "layernorm", _EPSILON)

    cells = graph.add("Slice", tokens, ints(1), ints(np.iinfo(np.int64).max))
    cells = graph.add("Reshape", cells, graph.add("Concat", grid, ints(channels), axis=0))
    graph.output("grid", cells, ["rows", "cols", channels])
    graph.output("summary", graph.add("Gather", tokens, np.array(0, np.int64)), [channels])
    return graph


def _resampled(graph: Graph, positions: NDArray[np.float32], grid: str) -> str:
    """Bicubic resampling as two matrix products, which spares a slow Resize of every channel."""
    side = math.isqrt(len(positions))

    def interpolator(axis: int) -> str:
        shape = graph.add("Concat", graph.add("Gather", grid, ints(axis)), ints(side), axis=0)
        return graph.add("Resize", np.eye(side, dtype=np.float32), "", "", shape, mode="cubic")

    rows = graph.add("MatMul", interpolator(0), positions.reshape(side, -1))
    cells = graph.add("MatMul", interpolator(1), graph.add("Reshape", rows, ints(0, side, -1)))
    return graph.add("Reshape", cells, ints(-1, positions.shape[1]))


def _block(graph: Graph, tokens: str, weights: Weights, layer: str, heads: int) -> str:
    change = graph.layer_norm(tokens, weights, f"{layer}.norm1", _EPSILON)
    change = graph.attention(change, weights, f"{layer}.attention.attention", heads)
    gain = weights[f"{layer}.layer_scale1.lambda1"]
    tokens = graph.add("Add", tokens, graph.linear(change, weights, f"{layer}.attention.output.dense", gain))

    change = graph.layer_norm(tokens, weights, f"{layer}.norm2", _EPSILON)
    change = graph.gelu(graph.linear(change, weights, f"{layer}.mlp.fc1"))
    gain = weights[f"{layer}.layer_scale2.lambda1"]
    return graph.add("Add", tokens, graph.linear(change, weights, f"{layer}.mlp.fc2", gain))
