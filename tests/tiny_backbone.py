"""A backbone that needs no download: one layer of seeded random filters."""

import numpy as np

from partloop.backbone.graph import Graph, ints


def write_tiny_backbone(path, channels=16, seed=0, with_maps=False):
    graph = Graph()
    photo, _ = graph.photo(stride=4)
    random = np.random.default_rng(seed)
    kernel = random.normal(size=(channels, 3, 1, 1)) + 0.5 * random.normal(size=(channels, 3, 4, 4))
    planes = graph.add("Relu", graph.add("Conv", photo, (kernel / 16).astype(np.float32), strides=[4, 4]))
    grid = graph.add("Transpose", graph.add("Squeeze", planes, ints(0)), perm=[1, 2, 0])
    graph.output("grid", grid, ["rows", "cols", channels])
    graph.output("summary", graph.add("ReduceMean", grid, ints(0, 1), keepdims=0), [channels])
    for name, operator, side in [("map1", "Identity", 0), ("map8", "MaxPool", 2)] if with_maps else []:
        options = {"kernel_shape": [side] * 2, "strides": [side] * 2, "ceil_mode": 1} if side else {}
        other = graph.add(operator, planes if side else photo, **options)
        cells = graph.add("Transpose", graph.add("Squeeze", other, ints(0)), perm=[1, 2, 0])
        graph.output(name, cells, [f"{name}_rows", f"{name}_cols", channels if side else 3])
    path.write_bytes(graph.serialised())
    return path
