"""OWL-ViT (Minderer et al. 2022) as two ONNX graphs, from weights named as `transformers` saves them.

The network was trained on a square canvas, with mosaics of photos and padding at the right and the bottom.
So a photo may fill just the canvas's top left corner, and the other patches need not be computed.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from partloop.backbone.graph import Graph, Weights, ints

VISION, TEXT = "owlvit.vision_model", "owlvit.text_model"
_FUSED = "com.microsoft"
_HEAD_CHANNELS = 64
_EPSILON = 1e-5
_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32) * 255
_DEVIATION = np.array([0.26862954, 0.26130258, 0.27577711], np.float32) * 255


def build_vision(weights: Weights, *, quantised: bool = True) -> Graph:
    """A backbone in which each cell of `grid` is one box, and `summary` is the class token.

    A cell's channels are w, b, x1, y1, x2, y2. The box is given as shares of the photo's sides, and
    `w @ query + b` is the log-odds that it holds what a text's query names.
    """
    graph = Graph()
    positions = weights[f"{VISION}.embeddings.position_embedding.weight"]
    side, channels = math.isqrt(len(positions) - 1), positions.shape[1]
    kernel = weights[f"{VISION}.embeddings.patch_embedding.weight"]
    stride = kernel.shape[2]
    planes, grid = graph.photo_and_grid()
    grid = graph.add("Min", grid, ints(side))
    planes = graph.resize(planes, grid, stride, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    planes = graph.add("Sub", graph.add("Cast", planes, to=TensorProto.FLOAT), _MEAN[:, None, None])

    def corner(canvas: NDArray[np.float32]) -> str:
        part = graph.add("Slice", canvas.reshape(side, side, -1), ints(0, 0), grid)
        return graph.add("Reshape", part, ints(-1, canvas.shape[-1]))

    tokens = graph.add("Conv", planes, kernel / _DEVIATION[:, None, None], strides=[stride, stride])
    tokens = graph.add("Transpose", graph.add("Reshape", tokens, ints(channels, -1)))
    tokens = graph.add("Add", tokens, corner(positions[1:]))
    first = weights[f"{VISION}.embeddings.class_embedding"] + positions[:1]
    tokens = graph.add("Concat", first, tokens, axis=0)
    tokens = graph.layer_norm(tokens, weights, f"{VISION}.pre_layernorm", _EPSILON)
    tokens = _encoder(graph, tokens, weights, VISION, quantised=quantised)
    tokens = graph.layer_norm(tokens, weights, f"{VISION}.post_layernorm", _EPSILON)

    summary = graph.add("Gather", tokens, np.array(0, np.int64))
    tokens = graph.add("Mul", graph.add("Slice", tokens, ints(1), ints(len(positions))), summary)
    tokens = graph.layer_norm(tokens, weights, "layer_norm", _EPSILON)
    boxes = _boxes(graph, tokens, weights, corner(_box_bias(side)))
    canvas = graph.add("Div", np.array(side, np.float32), graph.add("Cast", grid, to=TensorProto.FLOAT))
    boxes = graph.add("Mul", boxes, graph.add("Gather", canvas, ints(1, 0, 1, 0)))
    boxes = graph.add("Clip", boxes, np.array(0, np.float32), np.array(1, np.float32))
    cells = graph.add("Concat", _classifiers(graph, tokens, weights), boxes, axis=1)
    width = len(weights["class_head.dense0.bias"]) + 5
    cells = graph.add("Reshape", cells, graph.add("Concat", grid, ints(width), axis=0))
    graph.output("grid", cells, ["rows", "cols", width])
    graph.output("summary", summary, [channels])
    return graph


def build_text(weights: Weights) -> Graph:
    """From the rows of the vocabulary for a text's tokens to its `query`, which has length 1."""
    graph = Graph()
    positions = weights[f"{TEXT}.embeddings.position_embedding.weight"]
    tokens = graph.input("embedded", TensorProto.FLOAT, ["tokens", positions.shape[1]])
    length = graph.add("Shape", tokens, end=1)
    tokens = graph.add("Add", tokens, graph.add("Slice", positions, ints(0), length))
    tokens = graph.add("Gather", _encoder(graph, tokens, weights, TEXT, causal=True), np.array(-1, np.int64))
    tokens = graph.layer_norm(tokens, weights, f"{TEXT}.final_layer_norm", _EPSILON)
    projection = weights["owlvit.text_projection.weight"]
    graph.output(
        "query", graph.add("LpNormalization", graph.add("MatMul", projection, tokens)), [len(projection)]
    )
    return graph


def _encoder(
    graph: Graph, tokens: str, weights: Weights, tower: str, *, causal: bool = False, quantised: bool = False
) -> str:
    linear = partial(_linear_int8, graph) if quantised else graph.linear
    layers = [
        name.removesuffix(".layer_norm1.bias") for name in weights if name.endswith(".layer_norm1.bias")
    ]
    for depth in range(sum(name.startswith(tower) for name in layers)):
        layer = f"{tower}.encoder.layers.{depth}"
        heads = len(weights[f"{layer}.layer_norm1.bias"]) // _HEAD_CHANNELS
        change = graph.layer_norm(tokens, weights, f"{layer}.layer_norm1", _EPSILON)
        projected = [linear(change, weights, f"{layer}.self_attn.{role}_proj") for role in "qkv"]
        batched = [graph.add("Unsqueeze", values, ints(0)) for values in projected]
        change = graph.add(
            "MultiHeadAttention", *batched, num_heads=heads, unidirectional=int(causal), domain=_FUSED
        )
        change = graph.add("Squeeze", change, ints(0))
        tokens = graph.add("Add", tokens, linear(change, weights, f"{layer}.self_attn.out_proj"))

        change = graph.layer_norm(tokens, weights, f"{layer}.layer_norm2", _EPSILON)
        change = graph.add("QuickGelu", linear(change, weights, f"{layer}.mlp.fc1"), domain=_FUSED)
        # This layer's inputs have outliers, and quantising it nearly doubles the error of the scores.
        tokens = graph.add("Add", tokens, graph.linear(change, weights, f"{layer}.mlp.fc2"))
    return tokens


def _linear_int8(graph: Graph, tokens: str, weights: Weights, layer: str) -> str:
    """The weights keep 7 bits, because AVX2's sum of two 8-bit products could overflow."""
    matrix = weights[f"{layer}.weight"]
    steps = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 63
    levels = np.round(matrix.T / steps).astype(np.int8, order="C")
    zeros, bias = np.zeros(len(steps), np.int8), weights[f"{layer}.bias"]
    return graph.add("DynamicQuantizeMatMul", tokens, levels, steps, zeros, bias, domain=_FUSED)


def _classifiers(graph: Graph, tokens: str, weights: Weights) -> str:
    direction = graph.add("LpNormalization", graph.linear(tokens, weights, "class_head.dense0"))
    shift = graph.linear(tokens, weights, "class_head.logit_shift")
    scale = graph.add("Elu", graph.linear(tokens, weights, "class_head.logit_scale"))
    scale = graph.add("Add", scale, np.array(1, np.float32))
    return graph.add("Mul", graph.add("Concat", direction, shift, axis=1), scale)


def _boxes(graph: Graph, tokens: str, weights: Weights, bias: str) -> str:
    """Corners, as shares of the canvas."""
    for layer in ("box_head.dense0", "box_head.dense1"):
        tokens = graph.gelu(graph.linear(tokens, weights, layer))
    centred = graph.add("Sigmoid", graph.add("Add", graph.linear(tokens, weights, "box_head.dense2"), bias))
    to_corners = np.kron([[1, 1], [-0.5, 0.5]], np.eye(2)).astype(np.float32)
    return graph.add("MatMul", centred, to_corners)


def _box_bias(side: int) -> NDArray[np.float32]:
    """The log-odds of each cell's default box: centred on its far corner, and of its size."""
    y, x = np.mgrid[1 : side + 1, 1 : side + 1].reshape(2, -1)
    default = np.stack([x, y, np.ones_like(x), np.ones_like(x)], axis=1) / side
    return np.asarray(np.log(default + 1e-4) - np.log1p(1e-4 - default), np.float32)
