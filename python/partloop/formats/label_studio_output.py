"""Writing tasks that Label Studio imports: people's labels as annotations, and a model's as predictions."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.formats import extras
from partloop.formats.voc import xml_text


def document(labels: Labels, names: Sequence[str], paths: Sequence[str]) -> bytes:
    """`names` holds each photo's name in the file, and `paths` its path if the name does not lead to it."""
    tasks = []
    for photo, name, path in zip(labels.photos, names, paths, strict=True):
        is_address = name.startswith(
            ("http://", "https://", "s3://", "gs://", "/data/upload/", "/data/local-")
        )
        address = name if is_address else f"/data/local-files/?d={quote(path or name, errors='replace')}"
        facts = extras.describe(photo, path)
        facts.pop("model_labelled", None)  # `predictions` says so, until a person annotates the task.
        task: dict[str, Any] = {"data": {"image": address, "photo": name}, "meta": facts}
        facts["size"] = [photo.width, photo.height]
        result = [_region(item, photo, index) for index, item in enumerate(photo.annotations)]
        if photo.model_labelled:
            # Label Studio sorts tasks by this score, so that the least certain can be reviewed first.
            score = min((float(item.probability) for item in photo.annotations), default=1.0)
            task["predictions"] = [{"model_version": "partloop", "score": round(score, 4), "result": result}]
        else:
            task["annotations"] = [{"result": result}]
        tasks.append(task)
    if tasks:
        tasks[0]["meta"]["categories"] = labels.categories
    return json.dumps(tasks, default=int).encode()


def _region(item: Annotation, photo: LabelledPhoto, index: int) -> dict[str, Any]:
    assert photo.width and photo.height
    x1, y1, x2, y2 = map(float, item.box)
    across, down = 100 / photo.width, 100 / photo.height
    value = {"x": x1 * across, "y": y1 * down, "width": (x2 - x1) * across, "height": (y2 - y1) * down}
    region = {
        "id": f"box{index}",
        "type": "rectanglelabels",
        "from_name": "label",
        "to_name": "image",
        "original_width": photo.width,
        "original_height": photo.height,
        "image_rotation": 0,
        "value": value | {"rotation": 0, "rectanglelabels": [item.category]},
    }
    if photo.model_labelled or item.probability != 1:
        region["score" if photo.model_labelled else "probability"] = round(float(item.probability), 4)
    return region | {"ignore": True} if item.ignore else region


def config_document(categories: Sequence[str]) -> bytes:
    """The labelling configuration that fits these tasks."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    boxes = SubElement(view, "RectangleLabels", name="label", toName="image")
    for category in categories:
        SubElement(boxes, "Label", value=xml_text(category))
    indent(view)
    return f"{tostring(view, encoding='unicode')}\n".encode()
