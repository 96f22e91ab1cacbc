"""The speed and memory of fast features, beside a YOLO network in the same run.

The YOLO file is yours to supply, since Ultralytics is AGPL. Its weights do not change its time:

    YOLO_OFFLINE=1 yolo export model=yolo26n.yaml format=onnx imgsz=640
"""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from benchmarks.detector_tools import (
    SETS,
    best_time,
    data,
    in_new_process,
    megabytes,
    ms,
    ratio,
    table,
    timed,
)
from PIL import Image
from threadpoolctl import threadpool_limits

import partloop
from partloop import _core
from partloop.backbone.runtime import start_session
from partloop.data.labels import Labels
from partloop.photos import read_photo

PHOTOS, SIZE = 24, (640, 480)


def photos_of(name, size=SIZE, count=PHOTOS):
    photos = partloop.read_labels(data(SETS[name][1])).photos
    spaced = photos[:: len(photos) // count][:count]
    return [np.asarray(Image.fromarray(read_photo(photo.path)).resize(size)) for photo in spaced]


def model_of(name, kind, folder):
    kept = folder and folder / f"{name}-{kind}.partloop"
    return partloop.load(kept) if kept and kept.exists() else partloop.train(data(SETS[name][0]), kind)


def yolo_runner(path, threads):
    """Runs the network alone, on an input that is already resized and normalised."""
    if path is None:
        return None
    session = start_session(str(path), threads)
    (given,) = session.get_inputs()
    inputs = {given.name: np.random.default_rng(0).random(given.shape, np.float32)}
    return lambda pixels: session.run(None, inputs)


def mean_times(functions, photos):
    """Each function's mean over the photos of its best of three calls. They take turns, to share noise."""
    times = [
        [[timed(function, pixels)[0] if function else np.nan for function in functions] for pixels in photos]
        for _ in range(3)
    ]
    return [None if np.isnan(mean) else mean for mean in np.min(times, axis=0).mean(axis=0)]


def against_yolo(models, yolo):
    for (name, kind), model in models.items():
        functions = [partial(model.detect, threads=threads) for threads in (1, 2)]
        photos = photos_of(name, count=PHOTOS if kind == "fast" else 4)
        one, two, other, other_two = mean_times(
            [*functions, yolo_runner(yolo, 1), yolo_runner(yolo, 2)], photos
        )
        gain = "" if other is None else f"{other / one:.2f}x"
        yield (
            kind,
            name,
            model.patches or "",
            ms(one),
            ms(other),
            gain,
            ms(two),
            ratio(one, two),
            ms(other_two),
        )


def multiply_adds(model, pixels):
    """Of the network's convolutions, from the shapes that they give."""
    graph = onnx.load_from_string(model.backbone.export())
    kernels = {tensor.name: np.prod(tensor.dims[1:]) for tensor in graph.graph.initializer}
    convolutions = [node for node in graph.graph.node if node.op_type == "Conv"]
    graph.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in convolutions)
    inputs = {"pixels": pixels, "patches": np.array(model.patches)}
    outputs = start_session(graph.SerializeToString(), 1).run(
        [node.output[0] for node in convolutions], inputs
    )
    return sum(
        output.size * kernels[node.input[1]] for node, output in zip(convolutions, outputs, strict=True)
    )


def resizing(model):
    """Runs the backbone's graph up to its first convolution."""
    graph = onnx.load_from_string(model.backbone.export())
    first = next(index for index, node in enumerate(graph.graph.node) if node.op_type == "Conv")
    name = graph.graph.node[first].input[0]
    del graph.graph.node[first:], graph.graph.output[:]
    graph.graph.output.append(onnx.ValueInfoProto(name=name))
    session = start_session(graph.SerializeToString(), 1)
    return lambda pixels: session.run(None, {"pixels": pixels, "patches": np.array(model.patches)})


def stages(model, photos, peak):
    """Later stages are timed on stored maps, and told apart by leaving out categories and detections."""
    maps = {id(pixels): model.backbone.maps(pixels, model.patches, threads=1) for pixels in photos}
    core, count = model.core, len(model.categories)
    first = _core.Detector(core.categories[:1], core.features, core.backbone, core.backbone_identity)

    def search(detector, threshold):
        options = _core.DetectOptions(threshold)
        return lambda pixels: detector.detect_views(*SIZE, lambda view: maps[id(pixels)], options)

    network = partial(model.backbone.maps, patches=model.patches, threads=1)
    functions = [resizing(model), network, search(first, 100), search(core, 100), search(core, None)]
    resize, backbone, one, all_, refined = mean_times(functions, photos)
    each = (all_ - one) / (count - 1)
    reductions = core.categories[0].neck.reductions
    projecting = sum(
        values.size * reduction.projection.shape[2]
        for values, reduction in zip(maps[id(photos[0])], reductions, strict=True)
    )
    for name, seconds, work in [
        ("Resizing", resize, None),
        ("Network", backbone - resize, multiply_adds(model, photos[0])),
        ("Projection", one - each, projecting),
        (f"Search, {count} categories", count * each, None),
        ("Edges and suppression", refined - all_, None),
    ]:
        yield (
            name,
            ms(seconds),
            f"{seconds / (backbone + refined):.0%}",
            f"{work / seconds / peak:.0%}" if work else "",
        )


def with_categories(count):
    """Trained on the few dishes, each repeated under other names."""
    labels = partloop.read_labels(data(SETS["few"][0]))
    dishes = {f"{number}": labels.categories[number % 4] for number in range(count)}
    photos = [
        replace(
            photo,
            annotations=[
                replace(item, category=name) for name in dishes for item in photo.objects(dishes[name])
            ],
        )
        for photo in labels.photos
    ]
    return partloop.train(Labels(list(dishes), photos), "fast", context=False)


def fresh_detection(model, pixels, min_size):
    """For a new process: the seconds of the second call, and the peak MB."""
    seconds = [timed(model.detect, pixels, threads=1, min_size=min_size)[0] for _ in range(2)]
    return seconds[1], megabytes()


def by_size(model):
    for size, min_size in [
        ((160, 120), None),
        (SIZE, None),
        ((1920, 1080), None),
        ((1920, 1080), 200),
        ((4000, 3000), None),
        ((4000, 3000), 400),
    ]:
        (pixels,) = photos_of("few", size, 1)
        views = len(model.core.views(*size, _core.DetectOptions(min_size=min_size or 0)))
        seconds, peak = in_new_process(fresh_detection, model, pixels, min_size)
        yield (
            f"{size[0]}x{size[1]}",
            min_size or "",
            views,
            ms(seconds),
            ms(seconds * 1e6 / np.prod(size)),
            f"{peak:.0f}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--yolo", type=Path, default=os.environ.get("PARTLOOP_YOLO"), help="a YOLO network in ONNX"
    )
    parser.add_argument("--models", type=Path, help="the folder of detector_accuracy --keep")
    parser.add_argument(
        "--also", nargs="*", choices=["deep", "hog"], default=[], help="other features to time"
    )
    options = parser.parse_args()
    pairs = [(name, "fast") for name in ("few", "dishes", "kangaroos", "cells")]
    models = {
        pair: model_of(*pair, options.models) for pair in pairs + [("dishes", kind) for kind in options.also]
    }
    table(
        f"From {SIZE[0]}x{SIZE[1]} pixels to boxes, in ms. YOLO's time is that of its network alone.",
        [
            "Features",
            "Set",
            "Patches",
            "1 thread",
            "YOLO",
            "Against YOLO",
            "2 threads",
            "2 against 1",
            "YOLO, 2 threads",
        ],
        against_yolo(models, options.yolo),
    )

    square = np.ones((512, 512), np.float32)
    with threadpool_limits(1):
        peak = 512**3 / best_time(np.matmul, square, square)
    for name in ("few", "cells"):
        table(
            f"Stages on {name}. The CPU's peak is {peak / 1e9:.0f} G multiply-adds a second.",
            ["Stage", "ms", "Share of the time", "Share of the peak"],
            stages(models[name, "fast"], photos_of(name), peak),
        )

    counts = (1, 5, 20)
    functions = [partial(with_categories(count).detect, threads=1) for count in counts]
    times = mean_times(functions, photos_of("few"))
    table(
        "Categories, on one thread.",
        ["Categories", "ms", "Against one"],
        (
            (count, ms(seconds), ratio(seconds, times[0]))
            for count, seconds in zip(counts, times, strict=True)
        ),
    )
    table(
        "Photo sizes, with the model of the few dishes, each in a new process. The peak includes Python.",
        ["Photo", "min_size", "Views", "ms", "ms a megapixel", "Peak MB"],
        by_size(models["few", "fast"]),
    )


if __name__ == "__main__":
    main()
