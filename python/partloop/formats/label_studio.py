"""Label Studio's JSON and JSON-MIN exports. Positions are percentages of the photo's size."""

from pathlib import Path
from typing import Any

from partloop.data.boxes import Box
from partloop.formats import geometry
from partloop.formats.locate import name_parts
from partloop.formats.parsing import identifier, number, reading, size_of
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.verdicts import Verdict, match_questions
from partloop.photos import is_photo_name

Size = tuple[int, int] | None
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")


def is_task(item: object) -> bool:
    return isinstance(item, dict) and ("data" in item or "annotation_id" in item or "annotator" in item)


def parse_result(result: list[Any], size: Size, repairs: Repairs, image: str) -> list[tuple[str, Box]]:
    """The labelled boxes in one annotation's `result`. With no `size`, they are fractions of it."""
    # A shape and its label may be two items with one id.
    regions: dict[object, dict[str, Any]] = {}
    for index, item in enumerate(result):
        value = item.get("value") or {}
        regions.setdefault((item.get("id") or index, value.get("x"), value.get("y")), {}).update(value)
    boxes = []
    for value in regions.values():
        if box := _box(value, size, repairs, image):
            labels = next((value[key] for key in _LABEL_KEYS if value.get(key)), [""])
            boxes += [(str(label), box) for label in ([labels] if isinstance(labels, str) else labels)]
    return boxes


def _stated_size(result: list[Any]) -> Size:
    sizes = (size_of(item.get("original_width"), item.get("original_height")) for item in result)
    return next(filter(None, sizes), None)


def _box(value: dict[str, Any], size: Size, repairs: Repairs, image: str) -> Box | None:
    across, down = (side / 100 for side in size or (1, 1))

    def lengths(*keys: str) -> list[float]:
        return [number(value[key]) * scale for key, scale in zip(keys, (across, down) * 2, strict=True)]

    angle = number(value.get("rotation") or 0) % 360
    if angle and not size:
        raise ValueError("a rotated box needs original_width and original_height")
    if "points" in value:
        box = geometry.around([v for x, y in value["points"] for v in (number(x) * across, number(y) * down)])
    elif "radiusX" in value:
        x, y, half_width, half_height = lengths("x", "y", "radiusX", "radiusY")
        box = geometry.rotated(geometry.from_centre(x, y, 2 * half_width, 2 * half_height), angle)
    elif "height" in value or "rectanglelabels" in value:
        box = geometry.from_corner(*lengths("x", "y", "width", "height"))
        box = geometry.rotated(box, angle, box[:2])
    else:
        if "x" in value or "rle" in value:
            repairs.add(Repair.NOT_A_BOX, image)
        return None
    if angle or "height" not in value:
        repairs.add(Repair.ENCLOSED, image)
    return box


def parse_tasks(tasks: list[Any], repairs: Repairs, path: Path) -> list[Verdict]:
    """One verdict for each annotation, oldest first. A skipped task is no verdict, nor is a prediction."""
    dated = []
    with reading(path) as place:
        for index, task in enumerate(tasks, 1):
            place.at = f"task {index}"
            data = task.get("data", task)
            image = _image(data)
            annotations = task.get("annotations") or task.get("completions") or _minimal(task)
            if not annotations:
                repairs.add(Repair.UNLABELLED, image)
            size = _stated_size([item for one in annotations for item in one.get("result") or []])
            for order, annotation in enumerate(annotations):
                if annotation.get("was_cancelled") or annotation.get("skipped"):
                    repairs.add(Repair.REJECTED, image)
                    continue
                result = annotation.get("result") or []
                size = _stated_size(result) or size
                boxes = parse_result(result, size, repairs, image)
                asked = data.get("category") if isinstance(data.get("category"), str) else None
                verdict = Verdict(image, annotator(annotation, order), boxes, size, asked or None)
                verdict.fractions = bool(boxes) and size is None
                verdict.trusted = bool(annotation.get("ground_truth"))
                dated.append((str(annotation.get("created_at") or ""), verdict))
    dated.sort(key=lambda pair: pair[0])
    return match_questions([verdict for _, verdict in dated])


def _minimal(task: dict[str, Any]) -> list[dict[str, Any]]:
    """A JSON-MIN row as the annotation that it stands for."""
    if "data" in task or not (task.get("annotation_id") or task.get("annotator")):
        return []
    shapes = (item for value in task.values() if isinstance(value, list) for item in value)
    result = [shape | {"value": shape} for shape in shapes if isinstance(shape, dict)]
    return [task | {"result": result, "completed_by": task.get("annotator")}]


def _image(data: dict[str, Any]) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str) and value}
    if texts.get("image", "").startswith("data:") and "photo" in texts:  # The tasks that partloop writes.
        return texts["photo"]
    named = (texts[key] for key in ("image", "img", "image_url") if key in texts)
    photos = (value for value in texts.values() if is_photo_name(name_parts(value)[-1]))
    if image := next(named, None) or next(photos, None) or (len(texts) == 1 and next(iter(texts.values()))):
        return image
    raise ValueError('its "data" names no photo')


def annotator(annotation: dict[str, Any], order: int) -> str:
    """`order` is its place in its task, which stands in for a missing name."""
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        who = who.get("id", who.get("email"))
    return f"annotator {order + 1}" if who is None else identifier(who)
