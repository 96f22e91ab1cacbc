"""A backbone that needs no download: one layer of seeded random filters."""

import numpy as np

from partloop.backbone.graph import Graph, ints


def write_tiny_backbone(path, channels=16, seed=0):
    graph = Graph()
    planes, _ = graph.photo(stride=4)
    random = np.random.default_rng(seed)
    kernel = random.normal(size=(channels, 3, 1, 1)) + 0.5 * random.normal(size=(channels, 3, 4, 4))
    planes = graph.add("Relu", graph.add("Conv", planes, (kernel / 16).astype(np.float32), strides=[4, 4]))
    grid = graph.add("Transpose", graph.add("Squeeze", planes, ints(0)), perm=[1, 2, 0])
    graph.output("grid", grid, ["rows", "cols", channels])
    graph.output("summary", graph.add("ReduceMean", grid, ints(0, 1), keepdims=0), [channels])
    path.write_bytes(graph.serialised())
    return path
