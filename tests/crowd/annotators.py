"""Exports in the shape that Label Studio 1.23 writes."""

import json

from crowd.bench import BOX


def annotation(user, boxes=(BOX,), size=(100, 80)):
    """`boxes` is None for a skip."""
    across, down = 100 / size[0], 100 / size[1]
    result = [
        {
            "id": f"region{number}",
            "type": "rectanglelabels",
            "from_name": "boxes",
            "to_name": "image",
            "original_width": size[0],
            "original_height": size[1],
            "value": {
                "x": x1 * across,
                "y": y1 * down,
                "width": (x2 - x1) * across,
                "height": (y2 - y1) * down,
                "rotation": 0,
                "rectanglelabels": ["object"],
            },
        }
        for number, (x1, y1, x2, y2) in enumerate(boxes or ())
    ]
    return {"completed_by": user, "was_cancelled": boxes is None, "result": result}


def export(folder, annotate, name="export.json"):
    """Import every task file in `folder`, and export what `annotate` makes of each task's data."""
    tasks = [task for file in sorted(folder.glob("tasks-*.json")) for task in json.loads(file.read_text())]
    done = [task | {"id": 700 + n, "annotations": annotate(task["data"])} for n, task in enumerate(tasks)]
    (folder / "exports" / name).write_text(json.dumps(done))
