"""MobileNetV3-large (Howard et al. 2019) as an ONNX graph, from timm's weights."""

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from partloop.backbone.graph import IMAGENET_DEVIATION, IMAGENET_MEAN, Graph, Weights, ints

_STRIDED_STAGES = (1, 2, 3, 5)
_FIRST_HARD_SWISH_STAGE = 3
_OUTPUTS = {2: "map8", 4: "grid"}  # By the stage that they follow.


def build(weights: Weights) -> Graph:
    """`grid` has a stride of 16 pixels and `mapN` one of N; `summary` is the mean of the last layer."""
    graph = Graph()
    pixels, cells = graph.photo_and_grid(multiple=2)
    planes = graph.resize(graph.add("Cast", pixels, to=TensorProto.FLOAT), cells, 16, mode="linear")
    planes = graph.add("Sub", planes, IMAGENET_MEAN[:, None, None])
    kernel, bias = _with_batch_norm(weights, "conv_stem", "bn1")
    kernel = kernel / IMAGENET_DEVIATION[:, None, None]
    planes = graph.add("HardSwish", graph.add("Conv", planes, kernel, bias, pads=[1] * 4, strides=[2, 2]))
    for stage in range(6):
        block = 0
        while f"blocks.{stage}.{block}.conv_dw.weight" in weights:
            planes = _inverted_residual(graph, planes, weights, stage, block)
            block += 1
        if stage in _OUTPUTS:
            _output(graph, _OUTPUTS[stage], planes, len(weights[f"blocks.{stage}.0.bn3.bias"]))
    kernel, bias = _with_batch_norm(weights, "blocks.6.0.conv", "blocks.6.0.bn1")
    planes = graph.add("HardSwish", graph.add("Conv", planes, kernel, bias))
    # Square roots of the channels' shares, which keeps a few strong channels from ruling the others.
    positive = graph.add("Relu", planes)
    total = graph.add(
        "Conv", positive, np.ones((1, len(bias), 1, 1), np.float32), np.full(1, 1e-6, np.float32)
    )
    _output(graph, "map32", graph.add("Sqrt", graph.add("Div", positive, total)), len(bias))
    graph.output(
        "summary", graph.add("Reshape", graph.add("GlobalAveragePool", planes), ints(-1)), [len(bias)]
    )
    return graph


def _inverted_residual(graph: Graph, planes: str, weights: Weights, stage: int, block: int) -> str:
    name = f"blocks.{stage}.{block}"
    activation = "HardSwish" if stage >= _FIRST_HARD_SWISH_STAGE else "Relu"
    stride = 2 if block == 0 and stage in _STRIDED_STAGES else 1
    layers = ["conv_pw", "conv_dw", "conv_pwl"] if stage else ["conv_dw", "conv_pw"]
    hidden = planes
    for number, layer in enumerate(layers, 1):
        kernel, bias = _with_batch_norm(weights, f"{name}.{layer}", f"{name}.bn{number}")
        if layer == "conv_dw":
            pad = kernel.shape[2] // 2
            # Shifting the padding would not centre the cells: training has already made up for it.
            hidden = graph.add(
                "Conv", hidden, kernel, bias, pads=[pad] * 4, strides=[stride] * 2, group=len(bias)
            )
            hidden = _squeeze_and_excite(graph, graph.add(activation, hidden), weights, f"{name}.se")
        else:
            hidden = graph.add("Conv", hidden, kernel, bias)
            hidden = hidden if layer == layers[-1] else graph.add(activation, hidden)
    return graph.add("Add", hidden, planes) if block or not stage else hidden


def _squeeze_and_excite(graph: Graph, planes: str, weights: Weights, name: str) -> str:
    if f"{name}.conv_reduce.weight" not in weights:
        return planes

    def conv(values: str, layer: str) -> str:
        return graph.add("Conv", values, weights[f"{name}.{layer}.weight"], weights[f"{name}.{layer}.bias"])

    gates = conv(
        graph.add("Relu", conv(graph.add("GlobalAveragePool", planes), "conv_reduce")), "conv_expand"
    )
    return graph.add("Mul", planes, graph.add("HardSigmoid", gates, alpha=1 / 6, beta=0.5))


def _with_batch_norm(
    weights: Weights, conv: str, norm: str
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A convolution's kernel and bias, with the batch norm that follows it folded in."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(1e-5))
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    return weights[f"{conv}.weight"] * gain[:, None, None, None], bias


def _output(graph: Graph, name: str, planes: str, channels: int) -> None:
    cells = graph.add("Squeeze", graph.add("Transpose", planes, perm=[0, 2, 3, 1]), ints(0))
    graph.output(name, cells, [f"{name}_rows", f"{name}_cols", channels])
