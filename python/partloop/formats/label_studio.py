"""Label Studio's JSON and JSON-MIN exports. Positions are percentages of the photo's size."""

from pathlib import Path
from typing import Any, NamedTuple

from partloop.data.boxes import Box
from partloop.formats import extras, geometry
from partloop.formats.draft import Draft
from partloop.formats.locate import name_parts
from partloop.formats.parsing import identifier, number, reading, size_of
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.submissions import Submission, add_to_draft, match_questions
from partloop.photos import is_photo_name

Size = tuple[int, int] | None
_NOT_SHAPES = {"choices", "text", "rating", "number", "taxonomy", "datetime", "ranker", "selected"}
"""The values that describe a photo or a region. Any other kind may mark an object."""


class _Region(NamedTuple):
    label: str
    box: Box | None
    item: dict[str, Any]


def is_task(item: dict[str, Any]) -> bool:
    is_minimal = "id" in item and isinstance(item.get("image"), str) and item.keys() <= {"id", "image"}
    return (
        is_minimal or any(key in item for key in ("data", "annotation_id", "annotator")) or _is_stored(item)
    )


def _is_stored(item: dict[str, Any]) -> bool:
    """Cloud storage gets a file for each annotation, with its task inside."""
    return "result" in item and isinstance(item.get("task"), dict)


def parse_regions(
    result: list[Any], size: Size, repairs: Repairs, image: str
) -> list[tuple[str, Box | None]]:
    """The label and box of each region in an annotation's `result`. With no `size`, boxes are fractions.

    A point or a mask has the box None: it shows that the object is there, but not where it ends.
    """
    return [region[:2] for region in _regions(result, size, repairs, image)]


def _regions(result: list[Any], size: Size, repairs: Repairs, image: str) -> list[_Region]:
    # A shape and its label may be two items with one id.
    merged: dict[object, tuple[dict[str, Any], dict[str, Any]]] = {}
    for index, item in enumerate(result):
        value = item.get("value") or {}
        merged.setdefault((item.get("id") or index, value.get("x"), value.get("y")), ({}, item))[0].update(
            value
        )
    regions: list[_Region] = []
    for value, item in merged.values():
        if value.keys() <= _NOT_SHAPES:
            continue
        box = _box(value, size, repairs, image)
        keys = [key for key in value if key.endswith("labels")] + ["choices"]
        labels = next((value[key] for key in keys if value.get(key)), [""])
        regions += (
            _Region(str(label), box, item) for label in ([labels] if isinstance(labels, str) else labels)
        )
    return regions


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
    points = value.get("points") or [(point["x"], point["y"]) for point in value.get("vertices") or ()]
    if len(points) > 2:
        box = geometry.around([v for x, y in points for v in (number(x) * across, number(y) * down)])
    elif "radiusX" in value:
        x, y, half_width, half_height = lengths("x", "y", "radiusX", "radiusY")
        box = geometry.ellipse(x, y, half_width, half_height, angle)
    elif "height" in value or "rectanglelabels" in value:
        box = geometry.from_corner(*lengths("x", "y", "width", "height"))
        box = geometry.rotated(box, angle, box[:2])
    else:
        return None
    if angle or "height" not in value:
        repairs.add(Repair.ENCLOSED, image)
    return box


def read(tasks: list[Any], path: Path, draft: Draft) -> None:
    """Predictions are read, as model-labelled, only from a file in which nobody has annotated anything."""
    with reading(path):
        predicted = not any(map(_annotations, tasks))
    submissions = parse_tasks(tasks, draft.repairs, path, predicted)
    add_to_draft(submissions, path, draft)
    with reading(path):
        for task in tasks:
            facts = task.get("meta")
            if isinstance(facts, dict) and "size" in facts and "photo" in task["data"]:  # From partloop.
                draft.declare(facts.get("categories") or [])
                if entry := draft.entries.get((path.parent, "", task["data"]["photo"])):
                    entry.size = entry.size or size_of(*facts["size"])
                    extras.restore(entry, facts)
    for submission in submissions if predicted else ():
        draft.photo(submission.image, path.parent).model_labelled = True


def parse_tasks(tasks: list[Any], repairs: Repairs, path: Path, predicted: bool = False) -> list[Submission]:
    """One submission for each annotation, oldest first, or for each task's last prediction."""
    dated = []
    with reading(path) as place:
        for index, task in enumerate(tasks, 1):
            place.at = f"task {index}"
            data = task["task"]["data"] if _is_stored(task) else task.get("data", task)
            annotations = (task.get("predictions") or [])[-1:] if predicted else _annotations(task)
            annotations = [one for one in annotations if isinstance(one, dict)]
            everything = [item for one in annotations for item in one.get("result") or []]
            images = _images(data, everything)
            asked = data.get("category") if isinstance(data.get("category"), str) else None
            for position, image in enumerate(images):
                if not annotations:
                    repairs.add(Repair.UNLABELLED, image)
                size = _stated_size(_on_photo(everything, position))
                for order, annotation in enumerate(annotations):
                    if annotation.get("was_cancelled") or annotation.get("skipped"):
                        repairs.add(Repair.REJECTED, image)
                        continue
                    result = _on_photo(annotation.get("result") or [], position)
                    size = _stated_size(result) or size
                    submission = Submission(
                        image, annotator(annotation, order), size=size, asked=asked or None
                    )
                    _fill(submission, _regions(result, size, repairs, image), predicted)
                    submission.trusted = bool(annotation.get("ground_truth"))
                    dated.append((str(annotation.get("created_at") or ""), submission))
    dated.sort(key=lambda pair: pair[0])
    return match_questions([submission for _, submission in dated])


def _fill(submission: Submission, regions: list[_Region], predicted: bool) -> None:
    for label, box, item in regions:
        if box is None:
            submission.unread += (label,)
            continue
        # A region that a person accepted keeps the model's `score`, which no longer applies.
        probability = item.get("score" if predicted else "probability")
        if probability is not None or item.get("ignore"):
            submission.details = submission.details or {}
            submission.details[len(submission.boxes)] = (
                1.0 if probability is None else number(probability),
                item.get("ignore") is True,
            )
        submission.boxes.append((label, box))
    submission.fractions = bool(submission.boxes) and submission.size is None


def _on_photo(result: list[Any], position: int) -> list[Any]:
    return [item for item in result if (item.get("item_index") or 0) == position]


def _annotations(task: dict[str, Any]) -> list[Any]:
    if _is_stored(task):
        return [task]
    if "data" in task or not (task.get("annotation_id") or task.get("annotator")):
        return task.get("annotations") or task.get("completions") or []
    # A JSON-MIN row is one annotation.
    shapes = (item for value in task.values() if isinstance(value, list) for item in value)
    result = [shape | {"value": shape} for shape in shapes if isinstance(shape, dict)]
    return [task | {"result": result, "completed_by": task.get("annotator")}]


def _images(data: dict[str, Any], result: list[Any]) -> list[str]:
    """A task's photo, or its list of them."""
    texts = {key: value for key, value in data.items() if isinstance(value, str) and value}
    if "photo" in texts and texts.get("image", "").startswith(("data:", "/data/local-files/")):
        return [texts["photo"]]  # The tasks that partloop writes.
    targets = {item.get("to_name") for item in result if "original_width" in item}
    if len(targets) > 1:
        raise ValueError("it has regions on several photos; give each photo a task of its own")
    named = (texts[key] for key in (*targets, "image", "img", "image_url") if key in texts)
    photos = (value for value in texts.values() if is_photo_name(name_parts(value)[-1]))
    if image := next(named, None) or next(photos, None):
        return [image]
    for value in data.values():
        if value and isinstance(value, list) and all(is_photo_name(name_parts(str(v))[-1]) for v in value):
            return list(map(str, value))
    if len(texts) == 1:
        return list(texts.values())
    raise ValueError('its "data" names no photo')


def annotator(annotation: dict[str, Any], order: int) -> str:
    """`order` is its place in its task, which stands in for a missing name."""
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        who = who.get("id", who.get("email"))
    return f"annotator {order + 1}" if who is None else identifier(who)
