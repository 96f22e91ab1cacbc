"""The whole graph, as in detect/detector.cpp and detect/view_search.cpp, and the file around it."""

import json
from collections.abc import Callable, Sequence
from importlib.metadata import version

from onnx import TensorProto, helper

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.backbone import Backbone
from partloop.backbone.catalogue import licence_of
from partloop.errors import PartloopError
from partloop.export import views
from partloop.export.edges import refine
from partloop.export.neck import reduce, search_grid
from partloop.export.network import Network
from partloop.export.rescoring import shifts
from partloop.export.rows import COLUMNS, SCORE, lookup
from partloop.export.search import GridSearch, Target
from partloop.export.suppression import matrix_nms, merge_views
from partloop.export.tracing import (
    FLOAT,
    INT,
    Tensor,
    branch,
    concat,
    concat_each,
    current_graph,
    declare,
    falling_order,
    op,
    stack,
    trace,
)
from partloop.runtime.outputs import ONNX_PRODUCER

FORMAT_VERSION = 1


def to_onnx(core: _core.Detector, open_backbone: Callable[[], Backbone]) -> bytes:
    """The content of the ONNX file. Raises PartloopError, with the reason, for a model that has none."""
    _refuse_unsupported(core)
    network = Network(open_backbone(), len(_neck(core.categories[0]).reductions))
    class_ids = [_class_names(core).index(category.name) for category in core.categories]
    with trace() as graph:
        pixels = declare(graph.input, Tensor("pixels", TensorProto.UINT8), ["height", "width", 3])
        size = stack([pixels.size(1), pixels.size(0)]).to(FLOAT)
        rows, log_odds = _calibrate(core, _search(core, network, pixels, size), size)
        for name, values, shape in (
            ("boxes", rows[:, :SCORE], ("detections", 4)),
            ("probabilities", 1 / (1 + op("Exp", -log_odds)), ("detections",)),
            ("class_ids", lookup(class_ids, rows).to(INT), ("detections",)),
        ):
            graph.node.append(helper.make_node("Identity", [values.name], [name]))
            declare(graph.output, Tensor(name, values.kind), shape)
    opsets = [helper.make_opsetid("", network.opset)]
    model = helper.make_model(
        graph,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name=ONNX_PRODUCER,
        producer_version=version("partloop"),
    )
    helper.set_model_props(model, _metadata(core))
    content: bytes = model.SerializeToString()
    return content


def _refuse_unsupported(core: _core.Detector) -> None:
    def refuse(what: str, categories: Sequence[_core.Category]) -> None:
        if categories:
            names = ", ".join(repr(category.name) for category in categories)
            raise PartloopError(
                f"cannot export {what} to ONNX ({names}); train again with fast or deep features"
            )

    categories = core.categories
    refuse("HOG features", categories if core.features == "hog" else [])
    refuse("the box regression of a version 1 deep model", [one for one in categories if one.neck is None])
    refuse("a category without probabilities", [one for one in categories if one.slope <= 0])
    refuse("a mixture of several components", [one for one in categories if len(one.components) > 1])


def _neck(category: _core.Category) -> _core.Neck:
    assert category.neck
    return category.neck


def _search(core: _core.Detector, network: Network, pixels: Tensor, size: Tensor) -> Tensor:
    """Every category's detections. One loop serves all groups, so the file holds the network once."""
    categories, groups, thresholds = core.categories, _core.category_groups(core), _search_thresholds(core)
    targets = [[Target(at, categories[at], thresholds[at]) for at in group.categories] for group in groups]
    planned = concat(
        [
            views.plan_views(_neck(some[0].category), _core.tiling(core, group), number, size[0], size[1])
            for number, (group, some) in enumerate(zip(groups, targets, strict=True))
        ]
    )

    def reaching(rows: Tensor) -> Tensor:
        return rows[rows[:, SCORE] >= lookup(thresholds, rows)]

    def search_view(step: Tensor) -> Tensor:
        view = planned[step]
        corners = view[: views.CORE].to(INT)
        crop = op("Slice", pixels, corners[:2], corners[2:], [1, 0])
        declare(current_graph().value_info, crop, ["view_height", "view_width", 3])
        maps = network.maps(crop, view[views.PATCHES].to(INT))
        rows = _search_group(targets, range(len(groups)), maps, view, step.to(FLOAT))
        rows = reaching(matrix_nms(reaching(rows)))
        boxes, core_box = rows[:, :SCORE] + view[[0, 1, 0, 1]], view[views.CORE : views.PATCHES]
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        inside = (centres >= core_box[:2]) & (centres <= core_box[2:])
        return concat([boxes, rows[:, SCORE:]], 1)[inside[:, 0] & inside[:, 1]]

    rows = concat_each(planned.size(), search_view, COLUMNS)
    return branch(planned.size() > len(groups), lambda: merge_views(categories, rows), lambda: rows)


def _search_group(
    targets: list[list[Target]], groups: range, maps: list[Tensor], view: Tensor, number: Tensor
) -> Tensor:
    """The refined windows of the view's own group, which is one of `groups`. `number` is the view's."""
    if len(groups) > 1:
        # Halving keeps the branches shallow: protobuf limits how deep they may nest.
        middle = len(groups) // 2
        return branch(
            view[views.GROUP] < groups[middle],
            lambda: _search_group(targets, groups[:middle], maps, view, number),
            lambda: _search_group(targets, groups[middle:], maps, view, number),
        )
    own, size = targets[groups[0]], view[2:4] - view[:2]
    neck = _neck(own[0].category)
    reduced = reduce(neck, maps)
    grid = search_grid(neck, reduced, own[0].component.root.shape[2])
    by_shape: dict[tuple[int, ...], list[Target]] = {}
    for target in own:
        by_shape.setdefault(target.component.root.shape, []).append(target)
    windows = [GridSearch(alike, grid, size, number).windows() for alike in by_shape.values()]
    return refine(neck, reduced, size, concat(windows))


def _search_thresholds(core: _core.Detector) -> list[float]:
    """Rescoring also reads, and may raise, detections under a category's own threshold."""
    categories = core.categories
    thresholds = [category.threshold for category in categories]
    for rescoring in _core.rescorings(core):
        for index in range(rescoring.first, rescoring.first + rescoring.count):
            floor = (GRID_CONSTANTS["log_odds_floor"] - categories[index].offset) / categories[index].slope
            thresholds[index] = min(thresholds[index], floor)
    return thresholds


def _calibrate(core: _core.Detector, rows: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that reach their thresholds after any rescoring, likeliest first, and their log odds."""
    slopes, offsets, thresholds = (
        lookup([getattr(category, field) for category in core.categories], rows)
        for field in ("slope", "offset", "threshold")
    )
    scores = rows[:, SCORE]
    for rescoring in _core.rescorings(core):
        scores = scores + shifts(rescoring, rows, slopes * scores + offsets, size) / slopes
    kept = scores >= thresholds
    log_odds = (slopes * scores + offsets)[kept]
    order = falling_order(log_odds)
    return rows[kept][order], log_odds[order]


def _class_names(core: _core.Detector) -> list[str]:
    return core.class_names or [category.name for category in core.categories]


def _metadata(core: _core.Detector) -> dict[str, str]:
    confidences = {one.name: round(one.probability(one.threshold), 6) for one in core.categories}
    return {
        "format_version": str(FORMAT_VERSION),
        "categories": json.dumps(_class_names(core), ensure_ascii=False),
        "confidences": json.dumps(confidences, ensure_ascii=False),
        "features": core.features,
        "network_licence": licence_of(core.backbone_identity) or "unknown",
    }
