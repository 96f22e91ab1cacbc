"""VGG-16's convolutions (Simonyan and Zisserman 2015) as an ONNX graph, from timm's weights."""

from partloop.backbone.graph import Graph, Weights, ints

_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def build(weights: Weights) -> Graph:
    """`grid` is conv5_3, the layer on which Fast R-CNN pools regions, and `summary` its mean."""
    graph = Graph()
    planes, _ = graph.photo(stride=16)
    for stage, layers in enumerate(_STAGES):
        if stage:
            planes = graph.add("MaxPool", planes, kernel_shape=[2, 2], strides=[2, 2])
        for layer in layers:
            kernel, bias = weights[f"features.{layer}.weight"], weights[f"features.{layer}.bias"]
            planes = graph.add("Relu", graph.add("Conv", planes, kernel, bias, pads=[1, 1, 1, 1]))
    grid = graph.add("Transpose", graph.add("Squeeze", planes, ints(0)), perm=[1, 2, 0])
    graph.output("grid", grid, ["rows", "cols", len(bias)])
    graph.output("summary", graph.add("ReduceMean", grid, ints(0, 1), keepdims=0), [len(bias)])
    return graph
